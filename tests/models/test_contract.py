"""What every model must do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue import workbench
from glycue.models.model import encode
from glycue.models.protocol import expit
from glycue.models.registry import PROFILES, built_in_ids, save_model
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from tests.workbench.people import people

ORDINARY = {
    "age": 58,
    "sex": "male",
    "race": "asian",
    "bmi": 29,
    "waist": 95,
    "whr": 0.93,
    "smoking": "former",
    "glucose": 101,
    "total_cholesterol": 205,
    "non_hdl": 160,
    "egfr": 88,
    "sbp": 130,
    "dbp": 80,
    "triglycerides": 150,
    "cardiovascular_disease": False,
    "antihypertensive": False,
    "hypertension": True,
    "ifg": False,
    "hdl": 45,
    "family_history": True,
    "diabetes": False,
    "fasting_glucose": 101,
    "sleep_hours": 7,
    "vigorous_minutes": 30,
    "fruit_servings": 30,
}


RISK_MODELS = [name for name in built_in_ids() if not glycue.load_model(name).is_comparator]


NOT_SHIPPED = ("hong-kong-lr", "kuwait-knn", "kuwait-svm", "kuwait-lr-two-stage", "kuwait-knn-two-stage")


@pytest.fixture(
    params=[*RISK_MODELS, *(f"fit {name}" for name in NOT_SHIPPED), "fitted", "recalibrated"], scope="module"
)
def model(request):
    if request.param.startswith("fit "):
        # With BMI this strong, even a patient's few nearest neighbours show it.
        table = people(1500).assign(outcome=lambda table: table["outcome"] | (table["bmi"] > 27))
        return workbench.fit(workbench.read_dataset(table), request.param.removeprefix("fit "), repeats=10).model
    if request.param == "fitted":
        return workbench.fit(workbench.read_dataset(people()), "splines", repeats=10).model
    if request.param == "recalibrated":
        return workbench.recalibrate(workbench.read_dataset(people()), "routine-ehr", repeats=10).model
    return glycue.load_model(request.param)


def patients(model):
    def value(name):
        if name in CHOICES:
            known = st.sampled_from(CHOICES[name].levels)
        else:
            known = st.floats(*MEASURES[name].plausible) if name in MEASURES else st.booleans()
        return known if name in model.estimator.required else st.none() | known

    return st.fixed_dictionaries({name: value(name) for name in model.estimator.inputs})


def columns(model, rows):
    return {name: np.array([encode(name, row.get(name)) for row in rows]) for name in model.estimator.inputs}


def test_its_inputs_are_declared_predictors(model):
    assert set(model.estimator.required) <= set(model.estimator.inputs) <= PREDICTORS.keys() - {"hba1c"}


def test_its_card_is_complete_and_a_refit_says_so(model):
    card = model.card
    assert all(getattr(card, field) for field in card.__struct_fields__)
    assert (card.origin == "recalibrated") == bool(model.lineage) == ("recalibrated" in card.name)
    assert (card.origin == "refit") == ("-refit" in model.id) == ("refit" in card.name.lower())
    assert model.population.min_age >= 18


@given(st.data())
def test_the_contributions_add_up_to_the_risk(model, data):
    risk, contributions, baseline = model.predict(**data.draw(patients(model)))
    assert 0 <= risk <= 1
    assert contributions.keys() == set(model.estimator.inputs)
    assert expit(baseline + sum(contributions.values())) == pytest.approx(risk, abs=1e-9)


@given(st.data())
def test_a_batch_gives_what_each_patient_gives_alone(model, data):
    rows = data.draw(st.lists(patients(model), min_size=1, max_size=4))
    alone = [model.predict(**row) for row in rows]
    assert model.estimator.risk(columns(model, rows)) == pytest.approx([each.risk for each in alone])
    explained = model.estimator.explain(columns(model, rows))
    assert explained.risk == pytest.approx([each.risk for each in alone])
    for name, column in zip(model.estimator.inputs, explained.contributions, strict=True):
        assert column == pytest.approx([each.contributions[name] for each in alone], abs=1e-9)


def test_an_unknown_input_is_never_taken_for_zero(model):
    for name in model.estimator.inputs:
        without = ORDINARY | {name: None}
        if name in model.estimator.required:
            assert np.isnan(model.estimator.risk(columns(model, [without]))).all()
            with pytest.raises(glycue.ModelError, match=f"needs {name}"):
                model.predict(**without)
        else:
            assert model.predict(**without).contributions[name] == pytest.approx(0)


def test_a_heavier_patient_is_at_higher_risk(model):
    lean = ORDINARY | {"bmi": 22, "waist": 75}
    assert model.predict(**lean).risk < model.predict(**ORDINARY).risk


def test_values_that_cannot_be_right_are_refused(model):
    for name in model.estimator.inputs:
        for wrong in (-1, float("nan"), "unheard of"):
            with pytest.raises(glycue.ModelError, match=name):
                model.predict(**ORDINARY | {name: wrong})
    with pytest.raises(glycue.ModelError, match="Not predictors: BMI"):
        model.predict(**ORDINARY, BMI=30)


def test_it_survives_its_file(model, tmp_path):
    save_model(model, tmp_path / "copy.json")
    assert glycue.load_model(tmp_path / "copy.json") == model


@pytest.mark.parametrize("profile", PROFILES)
def test_each_profile_ends_in_a_model_that_needs_only_age(profile):
    assert glycue.load_model(PROFILES[profile][-1]).estimator.required == ("age",)
