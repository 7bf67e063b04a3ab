"""The published rules and scores, at their check values and at the edge of each band."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue.models.model import encode
from glycue.models.registry import built_in_ids, save_model
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES
from tests.records import bundle, patient

COMPARATORS = [name for name in built_in_ids() if glycue.load_model(name).is_comparator]
NOTHING = dict.fromkeys(FLAGS, False) | {
    "age": 22,
    "sex": "female",
    "race": "white",
    "bmi": 20,
    "waist": 65,
    "sbp": 105,
    "dbp": 70,
    "hdl": 60,
    "triglycerides": 90,
    "smoking": "never",
    "daily_fruit_or_vegetables": True,
}
MAN = {"sex": "male"}


def result(model, **values):
    [row] = glycue.score([NOTHING | values], model)
    return row["risk" if model == "cambridge" else "score"]


@pytest.mark.parametrize(
    ("model", "name", "others", "points"),
    [
        ("uspstf", "age", {"bmi": 25}, {34: 0, 35: 1, 70: 1, 71: 0}),
        ("uspstf", "bmi", {"age": 50}, {24.9: 0, 25: 1}),
        ("ada-criteria", "age", {}, {34: 0, 35: 1}),
        ("ada-criteria", "bmi", {}, {39.9: 0, 40: 1}),
        ("ada-criteria", "bmi", {"race": "asian"}, {22.9: 0, 23: 1}),
        ("ada-criteria", "bmi", {"race": "black"}, {24.9: 0, 25: 1}),
        ("ada-criteria", "sbp", {"bmi": 25}, {129: 0, 130: 1}),
        ("ada-criteria", "dbp", {"bmi": 25}, {79: 0, 80: 1}),
        ("ada-criteria", "hdl", {"bmi": 25}, {35: 0, 34.9: 1}),
        ("ada-criteria", "triglycerides", {"bmi": 25}, {250: 0, 251: 1}),
        ("ada-criteria", "bmi", {"pcos": True}, {24: 0, 25: 1}),
        ("ada-criteria", "gestational_diabetes", {}, {True: 1}),
        ("ada-test", "age", {}, {39: 0, 40: 1, 49: 1, 50: 2, 59: 2, 60: 3}),
        ("ada-test", "bmi", {}, {24.9: 0, 25: 1, 29.9: 1, 30: 2, 39.9: 2, 40: 3}),
        ("ada-test", "sex", {"gestational_diabetes": True}, {"male": 1, "female": 1}),
        ("ncdrs", "age", {}, {24: 0, 25: 4, 35: 8, 40: 11, 45: 12, 50: 13, 55: 15, 60: 16, 64: 16, 65: 18}),
        ("ncdrs", "bmi", {}, {21.9: 0, 22: 1, 24: 3, 29.9: 3, 30: 5}),
        ("ncdrs", "waist", {}, {69.9: 0, 70: 3, 75: 5, 80: 7, 85: 8, 90: 10}),
        ("ncdrs", "waist", MAN, {74.9: 2, 75: 5, 80: 7, 85: 9, 90: 10, 95: 12}),
        ("ncdrs", "sbp", {}, {109: 0, 110: 1, 120: 3, 130: 6, 140: 7, 150: 8, 160: 10}),
        ("hk-framework", "age", {}, {44: 0, 45: 1}),
        ("hk-framework", "bmi", {}, {22.9: 0, 23: 1}),
        ("hk-framework", "waist", {}, {79.9: 0, 80: 1}),
        ("hk-framework", "waist", MAN, {89.9: 0, 90: 1}),
        ("hk-framework", "sbp", {}, {139: 0, 140: 1}),
        ("findrisc", "age", {}, {44: 0, 45: 2, 55: 3, 64: 3, 65: 4}),
        ("findrisc", "bmi", {}, {24.9: 0, 25: 1, 30: 1, 30.1: 3}),
        ("findrisc", "waist", {}, {79.9: 0, 80: 3, 88: 3, 88.1: 4}),
        ("findrisc", "waist", MAN, {93.9: 0, 94: 3, 102: 3, 102.1: 4}),
        ("findrisc", "family_history", {"second_degree_diabetes": True}, {False: 3, True: 5}),
    ],
)
def test_bands(model, name, others, points):
    assert {value: result(model, **others, **{name: value}) for value in points} == points


def test_check_values():
    assert result("ncdrs", **MAN, age=52, bmi=26, waist=91, sbp=135) == 32
    treated = {"antihypertensive": True, "family_history": True, "parent_diabetes": True}
    assert result("cambridge", **MAN, age=55, bmi=28, **treated) == pytest.approx(0.7433, abs=5e-5)
    assert result("cambridge", age=45) == pytest.approx(0.0125, abs=5e-5)
    assert result("cambridge", **MAN, age=55, bmi=28, **treated, sibling_diabetes=True) == pytest.approx(
        0.7480, abs=5e-5
    )


@pytest.mark.parametrize(("model", "most"), [("ada-test", 10), ("ncdrs", 51), ("findrisc", 26)])
def test_the_published_maximum(model, most):
    worst = dict.fromkeys(FLAGS.keys() - {"diabetes"}, True) | {"daily_fruit_or_vegetables": False}
    assert result(model, **worst, **MAN, age=70, bmi=45, waist=130, sbp=180) == most


def test_a_bmi_from_its_parts_meets_the_band_that_it_is_on():
    assert glycue.score([{"age": 50, "weight": 64, "height": 160}], "uspstf")[0]["score"] == 1


def test_a_rule_answers_where_it_can_and_names_what_it_waits_on():
    rows = [{"age": 40, "bmi": ""}, {"age": 80, "bmi": ""}, {"age": 40, "bmi": 30}]
    found = [(row["score"], row["note"]) for row in glycue.score(rows, "uspstf")]
    assert found == [(None, "bmi is unknown"), (0, ""), (1, "")]
    assert result("ada-test", **MAN, gestational_diabetes=None) == 1
    assert result("ada-test", gestational_diabetes=None) is None
    assert [result("ada-criteria", age=age, bmi=26, triglycerides=0) for age in (30, 40)] == [None, 1]


@given(st.sampled_from(COMPARATORS), st.data())
def test_a_result_given_without_an_input_holds_whatever_that_input_is(model_id, data):
    def value(name):
        if name in MEASURES:
            return st.sampled_from([NOTHING[name] * factor for factor in (1, 1.1, 1.3, 1.45)])
        return st.sampled_from(CHOICES[name].levels) if name in CHOICES else st.booleans()

    inputs = (model := glycue.load_model(model_id)).estimator.inputs
    whole = data.draw(st.fixed_dictionaries({name: value(name) for name in inputs}))
    hidden = dict.fromkeys(data.draw(st.sets(st.sampled_from(inputs), max_size=3)))
    rows = (whole, whole | hidden)
    full, partial = model.results({name: np.array([encode(name, row[name]) for row in rows]) for name in inputs})
    # Cambridge's 0.025 for two relatives is the one stated exception.
    assert np.isnan(partial) or partial == pytest.approx(full, abs=0.0063)


@pytest.mark.parametrize("model_id", COMPARATORS)
def test_a_comparator_has_a_card_survives_its_file_and_stays_out_of_the_hook(model_id, tmp_path):
    model = glycue.load_model(model_id)
    assert all(getattr(model.card, field) for field in model.card.__struct_fields__)
    save_model(model, tmp_path / "copy.json")
    assert glycue.load_model(tmp_path / "copy.json") == model
    with pytest.raises(glycue.SettingsError, match="comparator"):
        glycue.assess(bundle(patient()), model=model_id)


def test_a_score_is_never_passed_off_as_a_risk():
    with pytest.raises(glycue.ModelError, match="gives a score"):
        glycue.load_model("uspstf").predict(age=50, bmi=30)
    with pytest.raises(glycue.ModelError, match="needs sex"):
        glycue.load_model("cambridge").predict(**NOTHING | {"sex": None})
