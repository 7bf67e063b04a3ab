import pytest

from glycue.predictors.catalogue import MEASURES
from glycue.web.fields import read_field


@pytest.mark.parametrize(
    ("name", "text", "unit", "value"),
    [
        ("weight", "200", "lb", 90.718),
        ("glucose", "5,5", "mmol/L", 99.088),
        ("glucose", " \N{FULLWIDTH DIGIT NINE}\N{FULLWIDTH DIGIT NINE} ", "mg/dL", 99),
        ("creatinine", ".9", "mg/dL", 0.9),
        ("vigorous_minutes", "0", "min/week", 0),
    ],
)
def test_a_number_is_read_in_the_unit_beside_it(name, text, unit, value):
    for system in ("us", "si"):
        assert read_field(name, {name: text, f"{name}.unit": unit}, system).value == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "unit", "error"),
    [
        ("triglycerides", "1,200", "mg/dL", "Enter a number only"),
        ("height", "5'6", "in", "Enter a number only"),
        ("age", "nan", "years", "Enter a number only"),
        ("glucose", "100", "mmol/L", "Enter a value from 1.11 mmol/L to 83.3 mmol/L."),
        ("weight", "12", "stone", "Choose one of the units"),
        ("sex", "other", "", "Choose one of: male, female."),
    ],
)
def test_what_cannot_be_read_has_an_error_and_keeps_its_text(name, text, unit, error):
    field = read_field(name, {name: text, f"{name}.unit": unit})
    assert (field.value, field.text) == (None, text)
    assert field.error.startswith(error)


def test_blank_is_unknown_and_no_is_false():
    assert [read_field("cancer", {"cancer": text}).value for text in ("", "no", "yes")] == [None, False, True]


def test_each_system_has_its_units():
    names = ("weight", "height", "glucose", "creatinine", "hemoglobin")
    assert [read_field(name, {}, "us").unit for name in names] == ["lb", "in", "mg/dL", "mg/dL", "g/dL"]
    assert [read_field(name, {}, "si").unit for name in names] == ["kg", "cm", "mmol/L", "umol/L", "g/L"]
    assert all(measure.conversion(read_field(name, {}, "si").unit) for name, measure in MEASURES.items())
