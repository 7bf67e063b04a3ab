import numpy as np
import pytest
from pytest import approx
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from glycue.models.protocol import expit
from glycue.workbench.learners.regression import regress
from glycue.workbench.recipes.beijing import Criteria, choose_centres, cubic_clustering_criterion, fit_cluster, learn
from glycue.workbench.stats.discrimination import nearest_corner
from glycue.workbench.stats.tally import tally
from tests.workbench.recipes.planted import noise, planted


@pytest.fixture(scope="module")
def three_clusters():
    """In which waist matters, triglycerides matter, and women's cholesterol matters. Diastolic pressure never does."""
    rng, count = np.random.default_rng(0), 12_000
    cluster, sex = rng.integers(3, size=count), rng.integers(2, size=count)

    def around(*centres, spread):
        return np.array(centres)[cluster] + rng.normal(0, spread, count)

    columns = {
        "age": around(30, 70, 50, spread=4).round(),
        "waist": around(75, 80, 120, spread=4),
        "triglycerides": around(80, 100, 300, spread=15),
        "hdl": around(70, 40, 35, spread=3),
        "total_cholesterol": around(160, 260, 200, spread=10),
    }
    effects = [
        0.2 * (columns["waist"] - 75),
        0.05 * (columns["triglycerides"] - 100),
        0.1 * (columns["total_cholesterol"] - 200) * sex + 2,
    ]
    log_odds = np.choose(cluster, effects) - 1.5
    people = planted(log_odds, rng, sex=sex, **columns, **noise(rng, count, "dbp"))
    people.columns.update(bmi=np.full(count, 25.0), fasting_glucose=np.full(count, 90.0))
    return people, cluster, expit(log_odds), learn(people, Criteria(bmi=24, triglycerides="2 mmol/L"), rng).parameters


def test_it_recovers_the_clusters_and_the_model_of_each(three_clusters):
    people, cluster, truth, model = three_clusters
    assert set(model.required) == set(people.candidates) - {"dbp"}
    # Sex is one of the variables, and parts each cluster as cleanly as the others do.
    assert adjusted_rand_score(2 * cluster + people.columns["sex"], model.nearest(people.columns)) > 0.99
    assert np.abs(model.risk(people.columns) - truth).mean() < 0.02


def test_cholesterol_has_a_slope_for_each_sex(three_clusters):
    people, cluster, *_ = three_clusters
    members = people.within(cluster == 2)
    women = members.columns["sex"] * members.columns["total_cholesterol"]
    plain = regress(np.column_stack([*members.inputs.values(), women]), members.outcome)
    model = fit_cluster(members).model
    assert (model.terms[-1].level, model.terms[-1].coefficient) == ("female", approx(plain.coefficients[-1], rel=1e-4))
    assert model.risk(members.columns) == approx(expit(plain.log_odds), abs=1e-5)


def test_the_relative_risk_is_1_at_the_means_of_ones_peers_without_diabetes(three_clusters):
    people, cluster, _, model = three_clusters
    age, sex = people.columns["age"], people.columns["sex"]
    peers = people.within((cluster == 2) & (sex == 1) & (age >= 50) & (age < 55) & (people.outcome == 0))
    means = {name: x.mean(keepdims=True) for name, x in peers.columns.items()}
    assert model.details(means)["relative_risk"] == approx(1, abs=1e-4)


def test_the_criteria_can_be_set(three_clusters):
    expected = {"bmi": 24, "total_cholesterol": 200.3, "triglycerides": 177.1}
    assert all(cluster.criteria == approx(expected, abs=0.1) for cluster in three_clusters[-1].clusters)


@pytest.mark.parametrize("count", [2, 4, 6])
def test_k_is_the_number_planted(count):
    rng = np.random.default_rng(count)
    points = 8 * np.eye(6)[rng.integers(count, size=3000)] + rng.normal(size=(3000, 6))
    assert len(choose_centres(points, 1.0 * (rng.random(3000) < 0.3), rng)[0]) == count


def test_the_cubic_clustering_criterion_tells_clusters_from_a_uniform_box():
    def ccc(points):
        fit = KMeans(3, n_init=10, random_state=0).fit(points)
        return cubic_clustering_criterion(points, 3, 1 - fit.inertia_ / (points.var(axis=0).sum() * len(points)))

    assert ccc(np.random.default_rng(0).uniform(0, [9, 1, 1], (2000, 3))) == approx(0, abs=2)
    assert ccc(10 * load_iris().data) == approx(25, abs=0.5)


def test_the_jackknife_is_what_refitting_without_each_person_gives():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(300, 4))
    outcome = 1.0 * (rng.random(300) < expit(matrix[:, 0] - 1))
    whole = regress(matrix, outcome)
    exact = [regress(np.delete(matrix, row, 0), np.delete(outcome, row)).log_odds_of(matrix[row]) for row in range(300)]
    assert np.abs(whole.jackknife() - exact).max() < np.abs(whole.log_odds - exact).max() / 50


def test_the_cut_off_is_nearest_the_corner_and_not_youdens():
    results, outcome = np.repeat([1.0, 2, 3, 1, 2, 3], [75, 25, 0, 25, 20, 55]), np.repeat([0.0, 1], 100)
    assert nearest_corner(tally(results, outcome, np.ones(200))[0]) == 2
