import gzip
import shutil

import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import glycue
from glycue.workbench.data.cohorts import TEST_CYCLES, casacchia_cohort
from glycue.workbench.data.nhanes import load_nhanes
from glycue.workbench.fitting.wells import FORMS, rebuild


@pytest.fixture(scope="module")
def cohort(data):
    return casacchia_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))


def risks(model, people):
    return glycue.score(people, model)["risk"].to_numpy()


def test_wells_refit_on_the_papers_cohort(cohort):
    assert roc_auc_score(cohort["hba1c"] >= 5.7, risks(glycue.load_model("wells-refit"), cohort)) >= 0.79


@pytest.mark.parametrize("recipe", FORMS)
def test_the_shipped_file_is_what_its_recipe_gives(data, cohort, recipe):
    fitted, shipped = rebuild(recipe, data / "nhanes"), glycue.load_model(recipe)
    assert (fitted.card, fitted.threshold, fitted.population) == (shipped.card, shipped.threshold, shipped.population)
    assert risks(fitted, cohort) == approx(risks(shipped, cohort), abs=1e-6, nan_ok=True)


def test_the_test_cycle_has_no_part_in_the_fit(data, cohort, tmp_path):
    """With another glucose for everyone in 2017-2020, the parameters and the threshold stay as they are."""
    folder = shutil.copytree(data / "nhanes", tmp_path / "nhanes", copy_function=shutil.copyfile)
    for path in (folder, *folder.glob("*/")):
        path.chmod(0o700)
    panel = folder / "2017-2020" / "P_BIOPRO.xpt.gz"
    content = gzip.decompress(panel.read_bytes())
    swapped = content.replace(b"LBXSGL  ", b"SWAPPED ").replace(b"LBXSCH  ", b"LBXSGL  ")
    panel.write_bytes(gzip.compress(swapped, 1))
    fitted, shipped = rebuild("wells-refit", folder), glycue.load_model("wells-refit")
    assert fitted.card.validation != shipped.card.validation
    assert fitted.threshold == shipped.threshold
    assert risks(fitted, cohort) == approx(risks(shipped, cohort), abs=1e-6, nan_ok=True)
