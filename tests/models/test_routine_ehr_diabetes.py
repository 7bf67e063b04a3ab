"""What a clinician would expect of the shipped `routine-ehr-diabetes`."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given

import glycue
from glycue.models.model import encode
from glycue.models.registry import PROFILES
from glycue.predictors.catalogue import MEASURES
from tests.models.test_contract import ORDINARY, patients

MODEL = glycue.load_model("routine-ehr-diabetes")
INPUTS = MODEL.estimator.inputs
GLUCOSES = np.geomspace(*MEASURES["glucose"].plausible, 600)
LEAN = {"age": 25, "bmi": 21}


def risk(**values):
    return MODEL.predict(**values).risk


def test_it_reads_what_routine_ehr_reads_but_for_red_cells():
    assert set(INPUTS) == set(glycue.load_model("routine-ehr").estimator.inputs) - {"mch", "hemoglobin"}
    assert "mcv" not in INPUTS
    assert MODEL.estimator.required == ("age",)


def test_it_is_in_no_profile():
    assert not any(MODEL.id in models for models in PROFILES.values())


@given(patients(MODEL))
def test_the_risk_never_falls_as_glucose_rises(values):
    columns = {name: np.full(len(GLUCOSES), encode(name, value)) for name, value in values.items()}
    risks = MODEL.estimator.risk(columns | {"glucose": GLUCOSES})
    assert np.diff(risks).min() > -1e-12
    assert risks[-1] > risks[0]


def test_nor_does_it_in_any_pattern_of_missing_inputs():
    patient = ORDINARY | {"alt": 30, "wbc": 7, "lymphocytes": 2}
    optional = [name for name in INPUTS if name not in ("age", "glucose")]
    patterns = np.array(list(product([1, np.nan], repeat=len(optional)))).T
    columns = {name: encode(name, patient[name]) * known for name, known in zip(optional, patterns, strict=True)}
    same = np.ones(patterns.shape[1])
    # The trees split only where the spline steps, so these stand for every glucose.
    [cuts] = (steps.cuts for steps in MODEL.parameters.effects if steps.input == "glucose")
    risks = [MODEL.estimator.risk(columns | {"age": 58 * same, "glucose": each * same}) for each in (40, *cuts)]
    assert np.diff(risks, axis=0).min() > -1e-12


def test_age_alone_never_makes_diabetes_likely():
    assert max(risk(age=age) for age in range(18, 81)) < MODEL.threshold


@pytest.mark.parametrize("age", [40, 60, 80])
def test_a_high_glucose_makes_it_likely_and_a_normal_one_does_not(age):
    assert risk(age=age, glucose=90) < MODEL.threshold < risk(age=age, glucose=140)
    assert risk(age=age, glucose=185) > 0.25
    assert risk(age=age, glucose=300) > 0.9


def test_a_lean_young_adult_is_at_little_risk_until_the_glucose_is_very_high():
    assert max(risk(**LEAN), risk(**LEAN, glucose=90)) < 0.002
    assert risk(**LEAN, glucose=300) > 0.5
