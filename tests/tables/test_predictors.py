"""Cells and columns as predictors."""

from math import isnan, nan

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import glycue
from glycue import InputError
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.tables.formats import read_table
from glycue.tables.headings import recognise
from glycue.tables.predictors import TablePredictors

PATIENT = {"age": 57, "sex": "male", "race": "asian", "bmi": 29.4, "glucose": 106, "smoking": "former"} | {
    "total_cholesterol": 214,
    "hdl": 42,
    "creatinine": 0.95,
}


def read(name, columns):
    return TablePredictors(read_table(pd.DataFrame(columns, dtype=object)))[name].values.tolist()


def scored(model="wells-refit", **changes):
    """Among four good rows."""
    return glycue.score([PATIENT | changes, *[PATIENT] * 4], model)[0]


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_predictor_is_known_by_its_name_and_label_in_each_of_its_units(name):
    assert {recognise(text) for text in (name, name.upper().replace("_", " "), PREDICTORS[name].label)} == {
        (name, None)
    }
    for unit in (MEASURES[name].unit, *MEASURES[name].other_units) if name in MEASURES else ():
        assert recognise(f"{name} ({unit})") == (name, unit)


@pytest.mark.parametrize("text", ["glucose_date", "glucose_1", "age_group", "hip fracture", "bmi_percent", "stage"])
def test_a_heading_that_only_starts_like_a_predictor_is_not_one(text):
    assert recognise(text) is None


@pytest.mark.parametrize(
    ("name", "heading", "cell", "value"),
    [
        ("glucose", "glucose (mmol/L)", "5,5", 99.088),
        ("glucose", "Glucose_mmol_l", "5.5", 99.088),
        ("glucose", "glucose in mmol per L", "5.5", 99.088),
        ("glucose", "glucose (mmol/L)", "99 mg/dL", 99),
        ("glucose", "glucose", "5.5 mmol/l", 99.088),
        ("glucose", "fasting glucose", "99", 99),
        ("creatinine", "Creatinine (µmol/L)", "88.4", 1),
        ("creatinine", "creatinine", "1,200", 1.2),
        ("triglycerides", "triglycerides", "1,200", 1200),
        ("weight", "weight_lbs", "220", 99.790),
        ("weight", "weight (kg)", "140", 140),
        ("height", "Height (m)", "1.7", 170),
        ("fruit_servings", "fruit servings per day", "2", 60),
        ("age", "age", "57.9", 57),
        ("race", "Race", "Black or African American", 1),
        ("race", "race", "Declined", nan),
        ("smoking", "Smoking status", "Ex-smoker", 1),
        ("hypertension", "hypertension", "Yes", 1),
        ("hypertension", "hypertension", "0.0", 0),
        ("hypertension", "hypertension", "", nan),
        ("hypertension", "hypertension", "N/A", nan),
        ("ifg", "fasting_glucose (mmol/L)", "5.6", 1),
        ("ifg", "fasting_glucose (mmol/L)", "5.58", 0),
        ("ifg", "fasting_glucose", "126", nan),
        ("hypertension", "Hypertension (1=yes, 0=no)", "1", 1),
        ("smoking", "smoking (never/former/current)", "Some Days", 0),
        ("weight", "weight (oz)", "2,900", 82.214),
    ],
)
def test_a_cell(name, heading, cell, value):
    assert read(name, {heading: [cell]}) == approx([value], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("unit", ["lb", "(lbs.)", "Weight in lb"])
def test_a_row_of_units_below_the_header_is_heeded(unit):
    assert read("weight", {"weight": [unit, "110", "120"]})[1:] == approx([49.895, 54.431], abs=1e-3)


def test_an_unknown_unit_in_that_row_is_refused():
    with pytest.raises(InputError, match='what "stone" means'):
        read("weight", {"weight": ["stone", "30"], "height": ["cm", "170"]})


def test_a_column_of_units_is_heeded():
    weights = read("weight", {"Weight": [130, 176, 80, "NA"], "Weight units": ["kg", "lbs", "jin", "kg"]})
    assert weights == approx([130, 79.832, nan, nan], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("ethnicity", "race"),
    [
        *((text, "hispanic") for text in ("Hispanic, Latino/a, or Spanish origin", "Puerto Rican", "Latinx", "Y")),
        *((text, "white") for text in ("Not Hispanic or Latino", "Non-Hispanic", "N", "Unknown", "", "White")),
        ("2135-2", None),
    ],
)
def test_an_ethnicity_is_never_guessed_to_be_not_hispanic(ethnicity, race):
    assert scored(race="white", ethnicity=ethnicity)["risk"] == (race and approx(scored(race=race)["risk"]))


def test_an_assumption_never_displaces_a_recorded_value():
    reported = PATIENT | {"hdl": None, "non_hdl": 175, "creatinine": None, "egfr": 25}
    kept, filled = glycue.score(
        [reported, reported | {"egfr": None}], "wells-refit", assume={"hdl": 60, "creatinine": 1}
    )
    assert (kept["risk"], kept["note"]) == (approx(glycue.score([reported], "wells-refit")[0]["risk"]), "")
    assert filled["note"] == "creatinine assumed"
    [row] = glycue.score([{"age": 60, "fasting_glucose": 140}], "guangzhou-bn", assume={"ifg": "no"})
    assert (row["risk"], row["note"]) == (None, "fasting_glucose is in the diabetic range")


@pytest.mark.parametrize(
    ("heading", "cells", "advice"),
    [
        ("glucose", [5.1, 5.9, 6.3], r"glucose \(mmol/L\)"),
        ("glucose (mmol/L)", [92, 106, 99], r"glucose \(mg/dL\)"),
        ("hdl", [1.1, 1.4], r"hdl \(mmol/L\)"),
        ("creatinine", [80], r"creatinine \(umol/L\)"),
        ("weight", [150, 182, 205], r"weight \(lb\).*weight \(kg\)"),
        ("waist", [41, 44, 40], r"waist \(in\)"),
        ("height", [1.7, 1.62], r"height \(m\)"),
        ("hba1c", [38, 41], r"hba1c \(mmol/mol\)"),
        ("age", [600, 710, 380, 450], "Convert it"),
        ("glucose (mg/L)", [950], r"glucose \(mg/dL\), glucose \(mmol/L\) or glucose \(g/L\)"),
        ("weight (kg)", [176, 190, 210, 180], r"weight \(lb\)"),
        ("Family history (cancer)", ["yes"], 'what "cancer" means'),
        ("inactive (1=no, 0=yes)", [1], "does not know"),
        ("hypertension", ["✓"] * 4, "is not yes, no"),
        ("hypertension", [0, *[1] * 9, *[2] * 4], "1 and 2"),
        ("sex", [1, 2, 2, 1], '"1" is not male or female'),
        ("hypertension", [1, 1, 1, 2], "1 and 2"),
    ],
)
def test_a_column_that_is_wrong_as_a_whole_is_refused_by_name(heading, cells, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        read(recognise(heading).name, {heading: cells})
    assert f'Column "{heading}"' in str(refusal.value)


def test_a_column_that_the_model_does_not_need_is_not_in_the_way():
    assert glycue.score([PATIENT | {"weight": 190, "hba1c": 41, "pcos": "?!x"}], "wells-refit")[0]["note"] == ""


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"glucose": "high"}, "glucose is not a number"),
        ({"glucose": 5.9}, "glucose is outside 20 to 1500 mg/dL"),
        ({"glucose": "inf"}, "glucose is not a number"),
        ({"glucose": "<100"}, "glucose is a bound, not a value"),
        ({"bmi": -29}, "bmi is outside 10 to 100 kg/m2"),
        ({"bmi": None, "race": ""}, "bmi is unknown; race is unknown"),
        ({"sex": ""}, "sex is unknown"),
        ({"smoking": "no"}, "smoking does not say which of current, former and never"),
        ({"smoking": "pipe"}, "smoking is not current, former or never"),
        ({"total_cholesterol": 60, "hdl": 70}, "hdl is not below total_cholesterol"),
        ({"age": 17}, "wells-refit does not cover this age"),
        ({"age": 81}, "wells-refit does not cover this age"),
        ({"prediabetes": "yes"}, "wells-refit does not cover prediabetes"),
    ],
)
def test_a_bad_cell_costs_its_own_row(changes, note):
    first, *others = glycue.score([PATIENT | changes, *[PATIENT] * 4], "wells-refit")
    assert (first["risk"], first["note"]) == (None, note)
    assert [row["risk"] for row in others] == approx([scored()["risk"]] * 4)


def test_everyone_scores_beyond_the_population():
    assert glycue.score([PATIENT | {"age": 85}], "wells-refit", everyone=True)[0]["risk"] > 0.5


def test_an_optional_input_may_be_empty_but_not_bad():
    rows = [{"age": 60, "sex": "m", "waist": 95, "hypertension": "yes", "ifg": ifg} for ifg in ("yes", "", "maybe")]
    known, empty, bad = glycue.score(rows, "guangzhou-bn")
    assert (known["risk"], known["note"]) == (approx(0.275, abs=5e-4), "")
    assert (empty["risk"] < known["risk"], empty["note"]) == (True, "without ifg")
    assert (bad["risk"], bad["note"]) == (None, "ifg is not yes, no, 1 or 0")


def test_a_bound_in_an_optional_input_is_no_value():
    bound, empty = glycue.score([{"age": 60, "egfr": egfr} for egfr in (">60", "")], "routine-ehr")
    assert (bound["risk"], bound["note"]) == (approx(empty["risk"]), empty["note"])


def test_parts_and_reported_values_rank_as_in_a_chart():
    assert read("bmi", {"bmi": [30, None], "weight": [64, 64], "height": [160, 160]}) == approx([30, 25])
    egfr = {"egfr": [70, 70, ">60"], "creatinine": [0.9, None, 0.9], "age": [50] * 3, "sex": ["m"] * 3}
    assert read("egfr", egfr) == approx([104.05, 70, 104.05], abs=0.01)
    races = read("race", {"race": ["white", "white"], "Ethnicity": ["Hispanic or Latino", "Not Hispanic or Latino"]})
    assert [CHOICES["race"].levels[int(race)] for race in races] == ["hispanic", "white"]
    kin = {"parent_diabetes": ["yes", "no", "no"], "sibling_diabetes": ["", "", "no"]}
    assert read("family_history", kin) == approx([1, nan, 0], nan_ok=True)


def test_an_assumption_fills_only_empty_cells_and_is_noted():
    rows = [PATIENT | {"smoking": smoking} for smoking in ("never", "", "current", "pipe")]
    stated, filled, other, bad = glycue.score(rows, "wells-refit", assume={"smoking": "never"})
    assert (filled["risk"], filled["note"]) == (approx(stated["risk"]), "smoking assumed")
    assert (other["risk"] > stated["risk"], bad["risk"]) == (True, None)


@pytest.mark.parametrize("assume", [{"smokes": "no"}, {"smoking": "no"}, {"bmi": 300}, {"pcos": ""}, {"hba1c": 5}])
def test_a_bad_assumption(assume):
    with pytest.raises(InputError, match="Cannot assume"):
        glycue.score([PATIENT], "wells-refit", assume=assume)


def test_a_data_frame_comes_back_with_its_index_and_types():
    frame = pd.DataFrame([PATIENT, PATIENT | {"bmi": nan}], index=["b", "a"]).assign(mixed=[1, "x"])
    result = glycue.score(frame, "wells-refit")
    pd.testing.assert_frame_equal(result.drop(columns=["risk", "note"]), frame)
    assert (result.loc["b", "risk"], isnan(result.loc["a", "risk"])) == (approx(scored()["risk"]), True)


@given(st.sampled_from(sorted(PATIENT)), st.text(st.characters(codec="utf-8"), max_size=8) | st.floats().map(str))
def test_any_cell_gives_a_risk_or_a_note(name, cell):
    row = scored(**{name: cell})
    assert row["note"] if row["risk"] is None else 0 <= row["risk"] <= 1
