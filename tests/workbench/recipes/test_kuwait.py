import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from sklearn.neighbors import KNeighborsClassifier

import glycue
from glycue import workbench
from glycue.models.complete import coordinates
from glycue.models.protocol import expit
from glycue.workbench.papers.catalogue import SHIPPED
from glycue.workbench.papers.shipping import Sources
from glycue.workbench.recipes import kuwait
from glycue.workbench.recipes.parts import axes_of
from glycue.workbench.recipes.recipe import Options
from glycue.workbench.stats.discrimination import c_of
from tests.workbench.people import people
from tests.workbench.recipes.planted import noise, planted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ring(rng, count):
    """Cases lie around the others, which no straight line can part."""
    age, bmi = rng.uniform(20, 80, count), rng.uniform(18, 42, count)
    log_odds = np.where(np.hypot((age - 50) / 30, (bmi - 30) / 12) > 0.8, 2.0, -2.0)
    return planted(log_odds, rng, age=age, bmi=bmi), expit(log_odds)


def test_mdr_finds_an_exclusive_or_that_regression_cannot(rng):
    family, hypertension, sex = rng.integers(2, size=(3, 3000))
    log_odds = np.where(family ^ hypertension, 1.0, -1.0)
    xor = planted(
        log_odds, rng, sex=sex, family_history=family, **noise(rng, 3000, "sbp", "waist"), hypertension=hypertension
    )
    learned = kuwait.mdr(xor, Options(), rng)
    assert learned.parameters.parents == ("family_history", "hypertension")
    assert [risk >= learned.threshold[0] for risk in learned.parameters.risks] == [False, True, True, False]
    assert c_of(kuwait.logistic(xor, Options(), rng).parameters.risk(xor.columns), xor.outcome) < 0.55


@pytest.mark.parametrize(
    ("learn", "options"),
    [(kuwait.neighbours, kuwait.Count()), (kuwait.support_vectors, kuwait.Kernel())],
)
def test_neighbours_and_support_vectors_find_a_ring(learn, options, rng):
    (fitted, _), (others, truth) = ring(rng, 2000), ring(rng, 2000)
    risk = learn(fitted, options, rng).parameters.risk(others.columns)
    assert np.mean((risk > 0.5) == (truth > 0.5)) > 0.93
    assert risk.mean() == approx(truth.mean(), abs=0.05)


@pytest.mark.parametrize("k", [7, 8])
def test_the_bands_are_the_papers_counts_of_neighbours(k, rng):
    (fitted, _), (others, _) = ring(rng, 1000), ring(rng, 500)
    learned = kuwait.neighbours(fitted, kuwait.Count(k), rng)
    model = learned.parameters
    theirs = KNeighborsClassifier(k).fit(coordinates(model.axes, fitted.columns).round(4), fitted.outcome)
    counts = (k * theirs.predict_proba(coordinates(model.axes, others.columns))[:, 1]).round()
    bands = np.select([counts <= 1, counts <= 3], ["low", "borderline"], "high")
    assert model.details(others.columns)["band"].tolist() == bands.tolist()
    assert ((model.risk(others.columns) >= learned.threshold[0]) == (bands != "low")).all()


def test_each_flag_or_choice_that_differs_adds_one_to_the_squared_distance():
    columns = {"race": np.array([0.0, 3, 3]), "sex": np.array([0.0, 0, 1]), "hypertension": np.array([1.0, 1, 0])}
    points = coordinates(axes_of(columns, hamming=True), columns)
    assert ((points - points[0]) ** 2).sum(axis=1) == approx([0, 1, 3])


def test_the_papers_two_stages_gain_even_where_there_is_nothing_to_gain():
    """Hypertension has no part in these people's risk, so a second model for it can only do the same."""
    found = workbench.fit(workbench.read_dataset(people()), "kuwait-knn-two-stage", repeats=10)
    gains = {row[""]: row["Gain"] for row in found.section(kuwait.LEAK).rows}
    assert gains[kuwait.USABLE] == approx(0, abs=0.008)
    assert gains[kuwait.LEAKED] > gains[kuwait.USABLE] + 0.005
    assert gains[kuwait.COIN] > 0.03


def test_two_stages_are_routed_by_the_diagnosis(rng):
    hypertension, bmi = rng.integers(2, size=4000), rng.normal(28, 5, 4000)
    opposed = planted(np.where(hypertension, -0.3, 0.3) * (bmi - 28), rng, bmi=bmi, hypertension=hypertension)
    model = kuwait.two_stage(kuwait.logistic, "hypertension", opposed, Options(), rng).parameters
    assert model.yes.terms[0].coefficient == approx(-0.3, abs=0.04)
    assert model.risk(opposed.columns) == approx(
        np.where(hypertension, model.yes.risk(opposed.columns), model.no.risk(opposed.columns))
    )


@pytest.mark.parametrize("name", ["kuwait-lr-refit", "kuwait-hypertension-mdr-in-diabetes-refit"])
def test_the_shipped_file_is_what_its_recipe_gives(name, data):
    rebuilt, shipped = SHIPPED[name](Sources(data / "nhanes")), glycue.load_model(name)
    assert replace(rebuilt, parameters=shipped.parameters) == shipped
    patient = {"age": 61, "sex": "male", "race": "asian", "bmi": 29, "family_history": True, "hypertension": True}
    assert rebuilt.predict(**patient).risk == approx(shipped.predict(**patient).risk)
