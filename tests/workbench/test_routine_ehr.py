import numpy as np
import pandas as pd
import pytest
from pytest import approx

import glycue
from glycue.workbench.data.cohorts import TEST_CYCLES, screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from glycue.workbench.papers import routine_ehr
from glycue.workbench.papers.shipping import Sources
from glycue.workbench.recipes.routine_ehr import INPUTS, PATTERNS, with_gaps
from tests import records
from tests.fake_ehr import FakeEhr, cards

CODES = {
    "bmi": ("39156-5", "kg/m2"),
    "sbp": ("8480-6", "mm[Hg]"),
    "dbp": ("8462-4", "mm[Hg]"),
    "glucose": ("2345-7", "mg/dL"),
    "creatinine": ("2160-0", "mg/dL"),
    "alt": ("1742-6", "U/L"),
    "total_cholesterol": ("2093-3", "mg/dL"),
    "hdl": ("2085-9", "mg/dL"),
    "triglycerides": ("2571-8", "mg/dL"),
    "mch": ("785-6", "pg"),
    "hemoglobin": ("718-7", "g/dL"),
    "wbc": ("6690-2", "10*3/uL"),
    "lymphocytes": ("731-0", "10*3/uL"),
}
RACES = {"asian": "2028-9", "black": "2054-5", "white": "2106-3", "other": "1002-5", "hispanic": "2135-2"}
SMOKING = {"current": "449868002", "former": "8517006", "never": "266919005"}


@pytest.fixture(scope="module")
def participants(data):
    return screening_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))


def as_fhir(person):
    race = records.race(RACES[person["race"]], kind="ethnicity" if person["race"] == "hispanic" else "race")
    yield records.patient(int(person["age"]), person["sex"], extension=[race])
    for name, (code, unit) in CODES.items():
        if pd.notna(person[name]):
            yield records.observation(code, person[name], unit, records.ago(days=3))
    if pd.notna(person["smoking"]):
        yield records.smoking(SMOKING[person["smoking"]])
    if pd.notna(person["hypertension"]) and person["hypertension"]:
        yield records.condition("I10")
    if pd.notna(person["antihypertensive"]) and person["antihypertensive"]:
        yield records.prescription("314076")


def test_participants_get_the_same_risk_through_the_hook_as_through_score(participants):
    # A glucose of 140 gets a warning in place of a risk, and a chart cannot say "not asked" of a diagnosis.
    people = participants[~(participants["glucose"] >= 140)].dropna(subset=["hypertension", "antihypertensive"])
    people = glycue.score(people.sample(300, random_state=0), "routine-ehr")
    assert people["note"].nunique() > 3
    ehr = FakeEhr(diabetes_model="none")
    for person in people.to_dict("records"):
        ehr.resources = list(as_fhir(person))
        request = ehr.request()
        assert glycue.assess(request, settings=ehr.settings).risk == approx(person["risk"], abs=1e-12)
        shown = [card["summary"].partition("% risk")[0] for card in cards(ehr.post(request))]
        assert shown == [f"{100 * person['risk']:.0f}"] * (person["risk"] >= 0.22)


def test_the_shipped_file_is_what_its_recipe_gives(data, participants):
    fitted, shipped = routine_ehr.rebuild(Sources(data / "nhanes")), glycue.load_model("routine-ehr")
    assert (fitted.card, fitted.threshold, fitted.population) == (shipped.card, shipped.threshold, shipped.population)
    ours, theirs = (glycue.score(participants, model)["risk"].to_numpy() for model in (fitted, shipped))
    assert ours == approx(theirs, abs=1e-4, nan_ok=True)


def test_training_has_rows_of_every_pattern():
    gaps = with_gaps({name: np.ones(100_000) for name in INPUTS}, np.random.default_rng(0))
    for lacking in PATTERNS.values():
        assert np.all([np.isnan(gaps[name]) == (name in lacking) for name in INPUTS], axis=0).sum() > 50
