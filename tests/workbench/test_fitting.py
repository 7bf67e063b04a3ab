import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from sklearn.metrics import roc_auc_score

import glycue
from glycue import InputError, workbench
from tests.workbench.people import TRUTH, people

NOISE = {"alt": 30, "ast": 30, "mcv": 90, "wbc": 7, "rdw": 13, "waist": 95, "hip": 100, "hdl": 50, "ldl": 120}


def fit(table, method="stepdown", repeats=10, **options):
    return workbench.fit(workbench.read_dataset(table), method, repeats=repeats, **options)


def with_noise(table):
    rng = np.random.default_rng(len(table))
    return table.assign(**{name: rng.normal(mean, mean / 20, len(table)) for name, mean in NOISE.items()})


@pytest.mark.parametrize("method", ["stepdown", "lasso"])
def test_selection_finds_the_planted_predictors(method):
    table = people(8000)
    found = fit(table, method)
    assert set(found.model.estimator.inputs) == {"age", "bmi", "glucose"}
    assert [found.selected[name] for name in ("age", "bmi", "glucose")] == [1, 1, 1]
    assert np.abs(glycue.score(table, found.model)["risk"] - glycue.score(table, TRUTH)["risk"]).mean() < 0.04


@pytest.mark.parametrize(("check", "repeats"), [("bootstrap", 100), ("splits", 20)])
def test_the_corrected_c_is_nearer_the_truth_than_the_apparent(check, repeats):
    found = fit(with_noise(people(500)), check=check, repeats=repeats)
    fresh = glycue.score(with_noise(people(20_000, seed=1)), found.model).dropna(subset="risk")
    true_c, c = roc_auc_score(fresh["outcome"], fresh["risk"]), found.measures["c"]
    assert abs(c.corrected.value - true_c) < abs(c.apparent.value - true_c)
    assert c.corrected.value < c.apparent.value - 0.03
    assert found.measures["slope"].corrected.value < 0.8
    # The selection is repeated, so the refits disagree.
    assert any(0.2 < share < 0.8 for share in found.selected.values())


def test_a_small_sample_is_less_stable_and_is_called_too_small():
    small, large = (fit(people(count), repeats=25) for count in (300, 6000))
    assert small.instability.mean_absolute_error > 3 * large.instability.mean_absolute_error
    assert ["too small" in " ".join(found.findings) for found in (small, large)] == [True, False]


def test_what_cannot_have_a_coefficient_is_left_out_and_named(tmp_path):
    rng = np.random.default_rng(0)
    table = people().assign(
        total_cholesterol=rng.normal(200, 20, 4000).round(),
        hdl=rng.normal(50, 6, 4000).round(),
        pcos=False,
        alt=np.where(rng.random(4000) < 0.5, 30, np.nan),
        race=lambda table: table["race"].replace("asian", "white"),
    )
    found = fit(table, "splines")
    assert found.remarks == [
        "alt was left out: it is known for only 50% of the rows.",
        "Too few people have race asian, so they are scored as white.",
        "non_hdl was left out: the candidates before it determine it.",
        "pcos was left out: it hardly varies among the cases or among the others.",
    ]
    assert found.remarks[1] in found.model.card.limits


def test_a_fit_on_fasting_glucose_does_not_take_any_glucose():
    found = fit(people().rename(columns={"glucose": "FPG"}))
    assert {"glucose", "fasting_glucose"} & set(found.model.estimator.inputs) == {"fasting_glucose"}


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (people(), "Validate"),
        (people(slope=0), "Do not rely"),
        (people().eval("outcome = glucose + age % 2 > 100"), "Check whether an input defines"),
    ],
)
def test_the_first_sentence_says_what_to_do(table, advice):
    assert fit(table).findings[0].startswith(advice)


def test_too_few_clusters_to_check_a_fit_on():
    with pytest.raises(InputError, match="fewer than 10 clusters"):
        workbench.fit(workbench.read_dataset(people(), clusters="race"), "lasso")


def test_the_model_covers_only_the_ages_that_it_saw():
    population = fit(people().query("30 <= age <= 64")).model.population
    assert (population.min_age, population.max_age) == (30, 64)


def test_a_built_in_refits_form_on_a_sites_table():
    found = fit(with_noise(people()).eval("total_cholesterol = ldl + 80").eval("egfr = mcv"), "wells-refit")
    assert (found.model.id, found.model.estimator.inputs) == (
        "wells-local-refit",
        glycue.load_model("wells-refit").estimator.inputs,
    )
    assert found.measures["slope"].apparent.value == approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (people(), {"predictors": ["age", "hba1c"]}, "hba1c cannot be an input"),
        (people(), {"predictors": ["age", "waist"]}, "needs waist"),
        (people(slope=0), {"method": "lasso"}, "No predictor was kept"),
        (people().eval("outcome = glucose >= 100"), {}, "give the outcome exactly"),
        (people()[["outcome"]].assign(age=50), {}, "no predictor to fit on"),
        (people(), {"repeats": 0}, "repeats must be"),
    ],
)
def test_refusals(table, options, cause):
    with pytest.raises(InputError, match=cause):
        fit(table, **options)


@pytest.mark.parametrize("method", ["stepdown", "lasso", "splines"])
def test_a_table_far_too_small_still_gets_an_honest_report(method, tmp_path):
    found = fit(people(90, slope=2, shift=1), method)
    found.save(tmp_path / "fit.html")
    assert "too small" in (tmp_path / "fit.html").read_text("utf-8")


@pytest.mark.parametrize("method", ["splines", "kuwait-lr"])
def test_a_models_own_table_is_called_no_test_whatever_its_card_says(method):
    own, later, other = (workbench.read_dataset(people(seed=seed), name=f"{seed}.csv") for seed in range(3))
    model = workbench.fit(own, method, repeats=10).model
    model = replace(model, card=replace(model.card, development="4,000 people of 2.csv."))
    model = workbench.recalibrate(later, model, repeats=10).model
    said = [" ".join(workbench.validate(data, model, repeats=10).findings) for data in (own, later, other)]
    assert ["it is no test" in text for text in said] == [True, True, False]


def test_every_method_gives_the_same_keys():
    regression, recipe = (fit(people(), method).to_dict() for method in ("splines", "kuwait-lr"))
    assert regression.keys() == recipe.keys()
    assert (regression["check"], recipe["check"]) == ("bootstrap", "folds")
