import pytest

from glycue.predictors.glycemia import Range, classify

NORMAL, PREDIABETIC, DIABETIC = Range


@pytest.mark.parametrize(
    ("assay", "unit", "normal", "prediabetic", "diabetic"),
    [
        ("hba1c", "%", [5.6, 5.69], [5.7, 6.4, 6.49], [6.5]),
        ("hba1c", "mmol/mol", [38], [39, 47], [48]),
        ("fasting_glucose", "mg/dL", [99], [100, 125], [126]),
        ("fasting_glucose", "mmol/L", [5.5, 5.58], [5.6, 6.9], [7.0]),
        ("two_hour_glucose", "mg/dL", [139], [140, 199], [200]),
        ("two_hour_glucose", "mmol/L", [7.7], [7.8, 11.0], [11.1]),
        ("glucose", "mg/dL", [150, 199], [], [200]),
        ("glucose", "mmol/L", [11.0], [], [11.1]),
    ],
)
def test_results_are_classified_in_the_unit_reported(assay, unit, normal, prediabetic, diabetic):
    for numbers, expected in ((normal, NORMAL), (prediabetic, PREDIABETIC), (diabetic, DIABETIC)):
        assert [classify(assay, number, unit) for number in numbers] == [expected] * len(numbers)


@pytest.mark.parametrize(
    ("comparator", "number", "expected"),
    [(">", 14, DIABETIC), (">=", 6.5, DIABETIC), (">", 6, None), ("<", 5.7, NORMAL), ("<=", 5.7, None), ("<", 7, None)],
)
def test_a_bound_has_a_range_only_if_it_settles_one(comparator, number, expected):
    assert classify("hba1c", number, "%", comparator) is expected
