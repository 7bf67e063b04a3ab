import numpy as np
import pytest
from pytest import approx
from scipy import stats

import glycue
from glycue import workbench
from glycue.workbench.stats.follow_up import at_horizon, harrell_c, incidence
from tests.workbench.people import TRUTH, people


def followed(count, seed=0):
    """Whose risk by TRUTH is their risk within 4 years, and who are lost at random from 1 to 7."""
    rng, table = np.random.default_rng(seed), people(count, seed)
    risk = glycue.score(table, TRUTH)["risk"].to_numpy()
    onset, lost = rng.exponential(-4 / np.log1p(-risk)), rng.uniform(1, 7, count)
    return table.drop(columns="outcome").assign(diabetes=onset <= lost, years=np.minimum(onset, lost))


@pytest.fixture(scope="module")
def tied():
    table = followed(400)
    return table["diabetes"].to_numpy(float), table["years"].round(1).to_numpy(), table["age"].to_numpy(float)


def test_the_weighted_share_of_cases_is_kaplan_and_meiers(tied):
    outcome, years, _ = tied
    curve = stats.ecdf(stats.CensoredData.right_censored(years, outcome == 0)).cdf
    for horizon in (2, 3.95, 4):
        assert np.average(*(found := at_horizon(outcome, years, horizon, 0 * years))[:1], weights=found[1]) == approx(
            curve.evaluate(horizon)
        )


def test_follow_up_that_depends_on_risk_does_not_bias_it():
    rng = np.random.default_rng(0)
    risk = rng.choice([0.05, 0.5], 40_000)
    onset, lost = rng.exponential(-4 / np.log1p(-risk)), rng.uniform(1, np.where(risk > 0.1, 4.5, 9))
    outcome, weights = at_horizon(1.0 * (onset <= lost), np.minimum(onset, lost), 4, risk)
    assert [np.average(outcome, weights=weights * (risk == each)) for each in (0.05, 0.5)] == approx(
        [0.05, 0.5], abs=0.015
    )


def test_harrells_c_counts_the_pairs_whose_order_is_known(tied):
    outcome, years, risk = tied
    outlasts = (years > years[:, None]) | ((years == years[:, None]) & (outcome == 0))
    right = (np.sign(risk[:, None] - risk) + 1) / 2
    assert harrell_c(risk, outcome, years) == approx(right[outlasts & (outcome == 1)[:, None]].mean())


def test_the_incidence_of_the_beijing_papers_high_grade():
    rate = incidence(np.arange(183) < 31, np.full(183, 6.0))
    assert rate.value == approx(28.2, abs=0.05)
    assert stats.poisson.sf(30, rate.low * 1.098) == approx(0.025) == stats.poisson.cdf(31, rate.high * 1.098)


def test_a_true_model_is_calibrated_once_follow_up_is_allowed_for():
    def ratio(horizon):
        data = workbench.read_dataset(table, outcome="diabetes", follow_up="years", horizon=horizon)
        return workbench.validate(data, TRUTH, repeats=10).overall.models["truth"].measures["observed_over_expected"]

    table = followed(20_000)
    assert ratio(4).value == approx(1, abs=0.03)
    assert ratio(2).value < 0.7


def test_a_recalibrated_card_names_the_new_horizon():
    data = workbench.read_dataset(followed(2000), outcome="diabetes", follow_up="years", horizon=2)
    assert workbench.recalibrate(data, TRUTH, repeats=10).model.card.predicts == "diabetes within 2 years"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"follow_up": "years"}, "--horizon"),
        ({"horizon": 4}, "--follow-up"),
        ({"follow_up": "days", "horizon": 4}, "in years"),
        ({"follow_up": "years", "horizon": 10}, "followed for 10 years without"),
    ],
)
def test_follow_up_that_cannot_be_used(keywords, message):
    table = followed(500)
    with pytest.raises(glycue.InputError, match=message):
        workbench.validate(
            workbench.read_dataset(table.assign(days=table["years"] * 365), outcome="diabetes", **keywords), TRUTH
        )
