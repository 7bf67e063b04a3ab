import gzip
import shutil

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import glycue
from glycue.models.logistic import Category, Logistic, Spline
from glycue.workbench.cohorts import TEST_CYCLES, casacchia_cohort
from glycue.workbench.nhanes import load_nhanes
from glycue.workbench.recipes import RECIPES, fit
from glycue.workbench.splines import columns_of, fit_splines


@pytest.fixture(scope="module")
def cohort(data):
    return casacchia_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))


def risks(model, people):
    return model.estimator.risk(columns_of(people, model.estimator.inputs))


def test_wells_refit_on_the_papers_cohort(cohort):
    assert roc_auc_score(cohort["outcome"], risks(glycue.load_model("wells-refit"), cohort)) >= 0.79


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_shipped_file_is_what_its_recipe_gives(data, cohort, recipe):
    fitted, shipped = fit(recipe, data / "nhanes"), glycue.load_model(recipe)
    assert (fitted.card, fitted.threshold, fitted.population) == (shipped.card, shipped.threshold, shipped.population)
    assert risks(fitted, cohort) == approx(risks(shipped, cohort), abs=1e-6)


def test_the_test_cycle_has_no_part_in_the_fit(data, cohort, tmp_path):
    """With another glucose for everyone in 2017-2020, the parameters and the threshold stay as they are."""
    folder = shutil.copytree(data / "nhanes", tmp_path / "nhanes", copy_function=shutil.copyfile)
    for path in (folder, *folder.glob("*/")):
        path.chmod(0o700)
    panel = folder / "2017-2020" / "P_BIOPRO.xpt.gz"
    content = gzip.decompress(panel.read_bytes())
    swapped = content.replace(b"LBXSGL  ", b"SWAPPED ").replace(b"LBXSCH  ", b"LBXSGL  ")
    panel.write_bytes(gzip.compress(swapped, 1))
    fitted, shipped = fit("wells-refit", folder), glycue.load_model("wells-refit")
    assert fitted.card.validation != shipped.card.validation
    assert fitted.threshold == shipped.threshold
    assert risks(fitted, cohort) == approx(risks(shipped, cohort), abs=1e-6)


def test_a_fit_recovers_a_known_model():
    rng = np.random.default_rng(0)
    columns = {"bmi": rng.normal(28, 5, 200_000), "smoking": rng.integers(0, 3, 200_000).astype(float)}
    knots = tuple(np.quantile(columns["bmi"], (0.1, 0.5, 0.9)))
    smoking = Category("smoking", {"current": 0, "former": -0.3, "never": -0.6}, -0.3)
    truth = Logistic(-4, (Spline("bmi", knots, (0.12, -0.06)), smoking), {"bmi": 28})
    outcome = rng.binomial(1, truth.risk(columns)).astype(float)
    fitted = fit_splines(columns, outcome, np.ones_like(outcome))
    assert np.abs(fitted.risk(columns) - truth.risk(columns)).mean() < 0.003
