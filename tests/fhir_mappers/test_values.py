"""Units and values as real servers send them."""

import pytest
from pytest import approx

from tests.records import (
    SNOMED,
    ago,
    assess,
    bmi,
    cholesterol,
    coded,
    creatinine,
    fasting_glucose,
    glucose,
    hba1c,
    hdl,
    height,
    observation,
    values,
    weight,
    why_ignored,
)


def quantity(code, /, **fields):
    return observation(code, valueQuantity=fields)


def test_unit_1_the_ucum_code_comes_before_the_unit_text():
    assert values(quantity("29463-7", value=200, unit="kg", code="[lb_av]"))["weight"] == approx(90.718474)
    assert values(quantity("29463-7", value=200, unit="lbs", code="local"))["weight"] == approx(90.718474)


@pytest.mark.parametrize("spelling", [{"unit": "mg/dl"}, {"code": "mg/dL"}])
def test_unit_2_either_the_unit_or_the_code_is_enough(spelling):
    assert values(quantity("2345-7", value=104, **spelling))["glucose"] == 104


@pytest.mark.parametrize("unit", ["[in_us]", "[in_i]"])
def test_unit_3_both_kinds_of_inch(unit):
    assert values(height(70, unit=unit))["height"] == approx(177.8)


@pytest.mark.parametrize("unit", ["1", None])
@pytest.mark.parametrize(("code", "name"), [("39156-5", "bmi"), ("8480-6", "sbp"), ("98979-8", "egfr")])
def test_unit_4_is_assumed_where_only_one_is_in_use(code, name, unit):
    known = assess(observation(code, 90, unit)).predictors[name]
    assert (known.value, str(known.note)) == (90, "unit assumed")


@pytest.mark.parametrize("unit", ["1", None])
@pytest.mark.parametrize("measure", [weight, height, glucose, cholesterol, hdl, creatinine])
def test_unit_4_is_never_assumed_otherwise(measure, unit):
    assert why_ignored(measure(110, unit=unit)) == "no unit"


@pytest.mark.parametrize(
    ("code", "unit", "name"),
    [
        ("98979-8", "mL/min/{1.73_m2}", "egfr"),
        ("98979-8", "mL/min/1.73m2", "egfr"),
        ("98979-8", "mL/min", "egfr"),
        ("1742-6", "U/L", "alt"),
        ("1742-6", "IU/L", "alt"),
    ],
)
def test_unit_5_spellings_of_one_unit(code, unit, name):
    assert values(observation(code, 75, unit))[name] == 75


def test_unit_6_converts_by_the_unit_and_never_by_the_code():
    assert values(hdl(1.3, unit="mmol/L"))["hdl"] == approx(50.271)
    assert values(observation("15074-8", 104, "mg/dL"))["glucose"] == 104
    assert values(hba1c(48, unit="mmol/mol"))["hba1c"] == approx(6.54, abs=0.005)
    under_a_snomed_unit = quantity("2160-0", value=122, unit="umol/L", system=SNOMED, code="258814008")
    assert values(under_a_snomed_unit)["creatinine"] == approx(1.38, abs=0.005)


def test_seven_mmol_is_not_seven_mg():
    found = assess(fasting_glucose(7.0, unit="mmol/L"))
    assert found.predictors["glucose"].value == approx(126.112)
    assert found.decision == "confirm"


@pytest.mark.parametrize(
    ("code", "value", "unit", "name", "expected"),
    [
        ("39156-5", 30, "kg/m²", "bmi", 30),
        ("2345-7", 99, "MG/DL", "glucose", 99),
        ("2345-7", 99, "mg/dL (calc)", "glucose", 99),
        ("8480-6", 120, "mm Hg", "sbp", 120),
        ("8480-6", 120, "mm[Hg]", "sbp", 120),
        ("2160-0", 88.4, "\N{MICRO SIGN}mol/L", "creatinine", 1),
        ("2160-0", 88.4, "\N{GREEK SMALL LETTER MU}mol/L", "creatinine", 1),
        ("4548-4", 5.5, "% of total Hgb", "hba1c", 5.5),
        ("4548-4", 5.5, "%{HbA1c}", "hba1c", 5.5),
        ("29463-7", 80_000, "g", "weight", 80),
        ("29463-7", 3200, "[oz_av]", "weight", 90.718474),
        ("8302-2", 1.7, "m", "height", 170),
        ("2571-8", 2, "mmol/L", "triglycerides", 177.14),
        ("718-7", 135, "g/L", "hemoglobin", 13.5),
        ("6690-2", 6.1, "x10⁹/L", "wbc", 6.1),
        ("6690-2", 6100, "cells/uL", "wbc", 6.1),
        ("93832-4", 420, "min", "sleep_hours", 7),
    ],
)
def test_unit_7_spellings(code, value, unit, name, expected):
    assert values(observation(code, value, unit))[name] == approx(expected)


def test_unit_7_an_unknown_or_wrong_unit_makes_the_value_unusable():
    assert why_ignored(glucose(104, unit="furlongs")) == "unknown unit furlongs"
    assert why_ignored(glucose(104, unit="kg")) == "kg is not a unit of glucose"
    assert why_ignored(bmi(30, unit="%")) == "% is not a unit of BMI"


def test_val_1_a_bound_is_no_predictor():
    bound = {"code": coded("98979-8"), "valueQuantity": {"value": 60, "comparator": ">", "unit": "mL/min/1.73m2"}}
    panel = observation("24321-2", component=[bound])
    assert why_ignored(panel) == "a bound, not a measurement"
    assert "egfr" not in values(panel)


def test_val_1_a_bound_counts_where_it_settles_the_range():
    found = assess(quantity("4548-4", value=14, comparator=">", unit="%"))
    assert found.decision == "confirm"
    assert "HbA1c >14.0%" in found.cards[0]["summary"]
    assert "hba1c" not in found.predictors
    assert why_ignored(quantity("4548-4", value=5, comparator=">", unit="%")) == "a bound, not a measurement"


def test_val_2_comparators_that_r4_forbids():
    assert values(quantity("2345-7", value=104, comparator="=", unit="mg/dL"))["glucose"] == 104
    assert why_ignored(quantity("2345-7", value=104, comparator="<>", unit="mg/dL")) == "unknown comparator"


@pytest.mark.parametrize(
    "result",
    [
        {"valueString": "6.8 %"},
        {"valueString": " 6,8% "},
        {"valueString": "9.1 % H"},
        {"valueString": ">=14.0 %"},
        {"valueCodeableConcept": {"text": "GT 14 %"}},
        {"valueQuantity": {"value": "6.8", "unit": "%"}},
        {"valueQuantity": {"value": ">14", "unit": "%"}},
    ],
)
def test_val_3_text_that_is_wholly_a_result(result):
    assert assess(observation("4548-4", **result)).decision == "confirm"


@pytest.mark.parametrize("text", ["see note 7", "7.2 % last year", "6.5-7.0 %", "1,200 %", "7.1.2 %", "nan %", "-7 %"])
def test_val_3_digits_are_never_pulled_out_of_prose(text):
    assert why_ignored(observation("4548-4", valueString=text)) == "the result is text, not a number"


def test_val_4_a_quantity_without_a_value():
    assert why_ignored(quantity("2345-7", unit="mg/dL")) == "no value"


def test_val_5_an_absent_value_hides_no_older_one_and_is_no_test():
    absent = {"dataAbsentReason": coded("masked", None)}
    assert values(glucose(104, ago(months=6)), glucose(None, **absent))["glucose"] == 104
    assert assess(bmi(34), hba1c(None, **absent)).decision == "recommend"


def test_val_5_one_absent_component_leaves_the_other():
    systolic = {"code": coded("8480-6"), "valueQuantity": {"value": 130, "unit": "mmHg"}}
    found = values(observation("85354-9", component=[systolic, {"code": coded("8462-4"), "dataAbsentReason": {}}]))
    assert found["sbp"] == 130
    assert "dbp" not in found


def test_val_6_a_panel_under_the_analytes_own_code():
    member = creatinine(1.1)
    found = assess(creatinine(None, hasMember=[{"reference": f"Observation/{member['id']}"}]), member)
    assert found.predictors["creatinine"].value == 1.1
    assert found.ignored == []


def test_val_7_an_implausible_value_is_dropped_and_not_clamped():
    assert why_ignored(hba1c(2.76)) == "HbA1c 2.76% is implausible"
    assert "hba1c" not in values(hba1c(2.76))
    assert why_ignored(glucose(7.0)) == "glucose 7 mg/dL is implausible"


@pytest.mark.parametrize("status", ["final", "amended", "corrected", "preliminary", "unknown", None])
def test_val_8_statuses_that_count(status):
    assert assess(hba1c(7.2, status=status)).decision == "confirm"


@pytest.mark.parametrize("status", ["entered-in-error", "cancelled", "registered"])
def test_val_8_statuses_that_do_not(status):
    assert why_ignored(hba1c(7.2, status=status)) == status
    assert values(glucose(104, ago(months=6)), glucose(300, status=status))["glucose"] == 104
    assert assess(bmi(34), hba1c(5.2, status=status)).decision == "recommend"


def test_a_correction_replaces_the_result_that_it_corrects():
    found = assess(hba1c(9.4), hba1c(4.9, status="corrected"))
    assert (found.decision, found.predictors["hba1c"].value) == ("up-to-date", 4.9)


def test_a_correction_leaves_another_glucose_of_that_day():
    assert assess(glucose(320), glucose(110, status="corrected")).decision == "confirm"


def test_a_result_is_never_shown_rounded_up_to_a_cut_off():
    assert "125.6 mg/dL" in assess(fasting_glucose(125.6), diabetes_model="none").cards[0]["summary"]
    assert "126" not in assess(fasting_glucose(125.6)).cards[0]["detail"]
    assert "6.49%" in assess(hba1c(6.499, ago(years=2))).cards[0]["summary"]


def test_an_hba1c_under_a_vague_code_is_read_only_in_a_known_unit():
    assert assess(observation("55454-3", 7.2, "%")).decision == "confirm"
    assert assess(quantity("55454-3", value=7.2, unit="%", code="118582008")).decision == "confirm"
    for other_scale in (observation("41995-2", 0.9, "g/dL"), observation("62388-4", 5.0, "%")):
        found = assess(bmi(34), other_scale)
        assert found.decision == "up-to-date"
        assert "hba1c" not in found.predictors
        assert assess(bmi(34), other_scale | {"effectiveDateTime": ago(months=13)}).decision == "recommend"
