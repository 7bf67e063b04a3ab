import numpy as np
import pytest
from pytest import approx

from glycue.models.protocol import expit
from glycue.workbench.learners.trees import Encoding
from glycue.workbench.recipes.hong_kong import boosted_trees, boruta, isotonic_curve, stepwise_logistic, vifs
from glycue.workbench.recipes.parts import linear_design, named, quantile_cuts
from glycue.workbench.recipes.recipe import Options
from tests.workbench.recipes.planted import noise, planted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_boruta_keeps_what_matters_and_none_of_the_noise(rng):
    age, sleep, smoking = rng.uniform(18, 80, 3000), rng.uniform(4, 11, 3000), rng.integers(3, size=3000)
    log_odds = 0.04 * (age - 60) + 0.15 * (sleep - 7.5) ** 2 + 0.9 * (smoking == 0) - 1
    shuffled = noise(rng, 3000, "sbp", "dbp", "waist", "hip", "hdl")
    people = planted(log_odds, rng, age=age, sleep_hours=sleep, smoking=smoking, **shuffled)
    verdicts = boruta(
        people, Encoding(people.candidates, {n: quantile_cuts(x, 32) for n, x in people.inputs.items()}), rng
    )
    assert {name for name, verdict in verdicts.items() if verdict.is_kept} == {"age", "sleep_hours", "smoking"}


def test_the_trees_find_a_risk_that_no_line_fits_and_are_calibrated(rng):
    def draw(count):
        age, bmi = rng.uniform(18, 80, count).round(), rng.uniform(18, 40, count).round(1)
        log_odds = np.where((age > 50) & (bmi > 30), 1.0, -2.0)
        return planted(log_odds, rng, age=age, bmi=bmi, **noise(rng, count, "sbp")), expit(log_odds)

    (people, _), (others, truth) = draw(3000), draw(3000)
    learned = boosted_trees(people, Options(), rng)
    errors = [
        np.abs(risk(others.columns) - truth).mean() for risk in (learned.parameters.risk, *learned.rivals.values())
    ]
    assert {"age", "bmi"} <= set(learned.parameters.inputs)
    assert errors[0] < 0.035 < errors[1] / 2
    charts = list(learned.sections(None))[-1].charts
    age = next(chart for chart in charts if chart.input == "age")
    assert age.effects[0] < 0 < age.effects[-1]


def test_the_isotonic_curve_rises_and_never_reaches_certainty(rng):
    margins = rng.normal(0, 3, 20_000)
    sums, risks = np.transpose(isotonic_curve(margins, 1.0 * (rng.random(20_000) < expit(2 * margins))))
    assert (np.diff(risks) > 0).all()
    assert 0 < risks[0] < risks[-1] < 1
    assert np.interp([-1, 0, 1], sums, risks) == approx(expit(np.array([-2, 0, 2])), abs=0.04)


def test_stepwise_finds_the_square_and_the_interactions_with_age(rng):
    count = 40_000
    age, sleep, smoking = rng.uniform(18, 84, count), rng.uniform(4, 10, count), rng.choice(3, count, p=[0.3, 0.2, 0.5])
    truth = -1 + 0.09 * age - 0.0012 * age**2 - 0.9 * sleep + 0.015 * age * sleep + (0.02 * age - 0.3) * (smoking == 0)
    people = planted(truth, rng, age=age, sleep_hours=sleep, smoking=smoking, **noise(rng, count, "sbp", "dbp"))
    model = stepwise_logistic(people, Options(), rng).parameters
    further = {named(term): term.coefficient for term in model.terms if len(term.names()) == 2}
    expected = {"age × age": -0.0012, "age × sleep_hours": 0.015, "age × smoking current": 0.02}
    assert {name: further[name] for name in expected} == approx(expected, rel=0.2)
    assert not {"sbp", "dbp"} <= set(model.inputs)
    assert np.abs(model.risk(people.columns) - expit(truth)).mean() < 0.01


def test_a_severely_collinear_candidate_is_dropped(rng):
    bmi = rng.normal(27, 5, 2000)
    waist = 3.4 * bmi + rng.normal(0, 2, 2000)
    people = planted(0.2 * (bmi - 30), rng, bmi=bmi, waist=waist)
    assert vifs(linear_design(people))["waist"] == approx(1 / (1 - np.corrcoef(bmi, waist)[0, 1] ** 2))
    assert len(stepwise_logistic(people, Options(), rng).parameters.inputs) == 1
