"""The statistics agree with R's on the same people. r/reference.R made the people and the values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import average_precision_score

import glycue
from glycue import workbench
from glycue.workbench.learners.lasso import lasso_on_folds
from glycue.workbench.stats.sample_size import for_development, for_validation, normal
from tests.workbench.people import linear_model

COHORT = Path(__file__).parent / "r" / "cohort.csv"
R = json.loads(COHORT.with_name("values.json").read_text())
A = linear_model("a", -9.6, age=0.0503117, bmi=0.0698771, glucose=0.0410293)
B = linear_model("b", -4.51, age=0.0401931, bmi=0.0497713)
DESIGN = {"weights": "sampling_weight", "strata": "stratum", "clusters": "cluster"}

EXACT = 1e-6
SMOOTHED = 2e-4
"""For the ICI, which is computed on bins."""
FORMULA_INTERVAL = 2e-4
"""Ours use t where pROC and Hmisc use the normal, and n - 1 where Hmisc uses n."""
LINEARISED_ERROR, BOOTSTRAP_ERROR = 0.03, 0.1
"""Relative, for a standard error that R gets in another way."""


@pytest.fixture(scope="module")
def simple():
    return workbench.validate(workbench.read_dataset(COHORT), [A, B])


@pytest.fixture(scope="module")
def survey():
    return workbench.validate(workbench.read_dataset(COHORT, **DESIGN), [A, B], repeats=2000)


def interval(estimate):
    return [estimate.value, estimate.low, estimate.high]


def error(estimate):
    return (estimate.high - estimate.low) / (2 * stats.t.ppf(0.975, R["survey"]["degrees_of_freedom"]))


@pytest.mark.parametrize("name", ["brier", "intercept", "slope"])
def test_calibration_is_that_of_rms(simple, name):
    assert simple.overall.models["a"].measures[name].value == approx(R["simple"][name], abs=EXACT)


def test_the_ici_is_that_of_loess(simple, survey):
    assert simple.overall.models["a"].measures["ici"].value == approx(R["simple"]["ici"], abs=SMOOTHED)
    assert survey.overall.models["a"].measures["ici"].value == approx(R["survey"]["ici"], abs=SMOOTHED)


def test_c_and_delongs_test_are_those_of_proc(simple):
    c, difference = simple.overall.models["a"].measures["c"], simple.overall.first_against["b"]["c"]
    assert [c.value, difference.value] == approx([R["simple"]["c"][0], R["simple"]["delong"][0]], abs=EXACT)
    assert interval(c) == approx(R["simple"]["c"], abs=FORMULA_INTERVAL)
    assert interval(difference) == approx(R["simple"]["delong"], abs=FORMULA_INTERVAL)
    assert difference.p == approx(R["simple"]["delong_p"], abs=1e-4, rel=0.02)


@pytest.mark.parametrize(("chosen_as", "name"), [("the model's own", "at_threshold"), ("Youden", "youden")])
def test_thresholds_are_those_of_proc(simple, chosen_as, name):
    [point] = [point for point in simple.overall.models["a"].thresholds if point.chosen_as == chosen_as]
    assert {rate: getattr(point, rate) for rate in R["simple"][name]} == approx(R["simple"][name], abs=EXACT)


@pytest.mark.parametrize("name", ["nri", "idi"])
def test_reclassification_is_that_of_hmisc(simple, name):
    found = simple.overall.first_against["b"][name]
    assert found.value == approx(R["simple"][name][0], abs=EXACT)
    assert interval(found) == approx(R["simple"][name], abs=3e-4)


def test_hosmer_lemeshow(simple, survey):
    for found, name in ((simple, "simple"), (survey, "survey")):
        test = found.overall.models["a"].hosmer_lemeshow
        assert [test.statistic, test.p] == approx(R[name]["hosmer_lemeshow"], abs=EXACT)


def test_pr_auc_is_that_of_scikit_learn(survey):
    scored = glycue.score(pd.read_csv(COHORT), A)
    expected = average_precision_score(scored["outcome"], scored["risk"], sample_weight=scored["sampling_weight"])
    assert survey.overall.models["a"].measures["pr_auc"].value == approx(expected, abs=EXACT)


@pytest.mark.parametrize("name", ["brier", "observed_over_expected", "intercept", "slope", "sensitivity", "ppv"])
def test_weighted_figures_and_their_bootstrap_errors_are_those_of_survey(survey, name):
    found, (value, standard_error) = survey.overall.models["a"].measures[name], R["survey"][name]
    assert found.value == approx(value, abs=EXACT)
    assert error(found) == approx(standard_error, rel=BOOTSTRAP_ERROR)


@pytest.mark.parametrize("name", ["c", "c_difference", "c_in_women", "idi"])
def test_linearised_errors_are_those_of_survey(survey, name):
    [women] = [group for group in survey.groups if group.level == "female"]
    found = {
        "c": survey.overall.models["a"].measures["c"],
        "c_difference": survey.overall.first_against["b"]["c"],
        "c_in_women": women.models["a"].measures["c"],
        "idi": survey.overall.first_against["b"]["idi"],
    }[name]
    value, standard_error = R["survey"][name]
    assert found.value == approx(value, abs=EXACT)
    assert error(found) == approx(standard_error, rel=LINEARISED_ERROR)


def test_recalibration_is_rs_regression():
    step = workbench.recalibrate(workbench.read_dataset(COHORT), A, repeats=10).step
    assert [step.intercept, step.slope] == approx([R["simple"]["line_intercept"], R["simple"]["slope"]], abs=EXACT)
    weighted = workbench.read_dataset(COHORT, **DESIGN)
    step = workbench.recalibrate(weighted, A, repeats=10).step
    assert [step.intercept, step.slope] == approx([R["survey"]["line_intercept"], R["survey"]["slope"][0]], abs=EXACT)
    step = workbench.recalibrate(weighted, A, intercept_only=True, repeats=10).step
    assert [step.intercept, step.slope] == approx([R["survey"]["intercept"][0], 1], abs=EXACT)


def first_risks(found):
    return glycue.score(COHORT, found.model)["risk"].to_pylist()[:20]


def test_the_full_model_and_its_optimism_are_those_of_rms():
    found = workbench.fit(workbench.read_dataset(COHORT), "splines", repeats=500)
    assert first_risks(found) == approx(R["fits"]["full"], abs=EXACT)
    # Both are means of random resamples. Each tolerance is under a quarter of the optimism.
    for name, tolerance in (("c", 0.002), ("slope", 0.012), ("brier", 0.0008)):
        assert found.measures[name].corrected.value == approx(R["fits"]["corrected"][name], abs=tolerance)
        assert abs(found.measures[name].apparent.value - R["fits"]["corrected"][name]) > 4 * tolerance


def test_a_weighted_fit_is_that_of_survey():
    found = workbench.fit(workbench.read_dataset(COHORT, **DESIGN), "splines", repeats=10)
    assert first_risks(found) == approx(R["fits"]["weighted"], abs=EXACT)


def test_stepdown_is_that_of_rms():
    found = workbench.fit(workbench.read_dataset(COHORT), "stepdown", repeats=10)
    assert [step["dropped"] for step in found.path] == R["fits"]["dropped"]
    assert [step["r_squared"] for step in found.path] == approx(R["fits"]["r_squared"], abs=EXACT)
    assert first_risks(found) == approx(R["fits"]["stepdown"], abs=EXACT)


@pytest.mark.parametrize("name", ["lasso", "weighted_lasso"])
def test_lasso_is_that_of_glmnet(name):
    table, expected = pd.read_csv(COHORT), R["fits"][name]
    measures = [table[column] for column in ("bmi", "sbp", "glucose", "hdl")]
    smoking = [table["smoking"] == level for level in ("current", "former")]
    matrix = np.column_stack([table["age"], table["sex"] == "male", *measures, *smoking, table["hypertension"]])
    weights = table["sampling_weight"].to_numpy() if name == "weighted_lasso" else np.ones(len(table))
    coefficients, path = lasso_on_folds(matrix, table["outcome"].to_numpy(float), weights, table["fold"].to_numpy())
    [chosen] = [step for step in path if step["chosen"]]
    assert chosen["penalty"] == approx(expected["penalty"], abs=EXACT)
    assert coefficients == approx(expected["coefficients"], abs=1e-4)
    # glmnet standardises each fold afresh.
    assert [chosen["deviance"], chosen["standard_error"]] == approx(
        [expected["deviance"], expected["standard_error"]], abs=1e-3
    )


def test_the_papers_sample_sizes_are_one_draw_of_a_simulation_whose_mean_is_ours():
    simulated = pd.DataFrame(R["sizes"]).set_index("seed")
    assert simulated.loc[123456].to_dict() == {"to_develop": 1789, "to_validate": 2204}
    ours = {
        "to_develop": max(for_development(35, 0.26, 0.76).values()),
        "to_validate": max(for_validation(0.301, 0.79, *normal(-1.145, 1.374)).values()),
    }
    assert ours == {"to_develop": 1785, "to_validate": 2203}
    for name, size in ours.items():
        assert abs(size - simulated[name].mean()) < 1 + 2 * simulated[name].sem()
