import gzip
import re
import shutil

import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import glycue
from glycue import workbench
from glycue.models.registry import built_in_ids
from glycue.workbench.data.cohorts import CHINESE_COHORT, TEST_CYCLES, casacchia_cohort, fitted_on
from glycue.workbench.data.nhanes import CYCLES, load_nhanes
from glycue.workbench.papers.casacchia import rebuild
from glycue.workbench.papers.shipping import Sources
from glycue.workbench.recipes.casacchia import FORMS


@pytest.fixture(scope="module")
def cohort(data):
    return casacchia_cohort(load_nhanes(data / "nhanes", TEST_CYCLES))


def risks(model, people):
    return glycue.score(people, model)["risk"].to_numpy()


def test_wells_refit_on_the_papers_cohort(cohort):
    # The paper kept pregnant women in.
    found = risks(glycue.load_model("wells-refit"), cohort.drop(columns="pregnant"))
    assert roc_auc_score(cohort["hba1c"] >= 5.7, found) >= 0.79


@pytest.mark.parametrize("recipe", FORMS)
def test_the_shipped_file_is_what_its_recipe_gives(data, cohort, recipe):
    fitted, shipped = rebuild(recipe, Sources(data / "nhanes")), glycue.load_model(recipe)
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
    fitted, shipped = rebuild("wells-refit", Sources(folder)), glycue.load_model("wells-refit")
    assert fitted.card.validation != shipped.card.validation
    assert fitted.threshold == shipped.threshold
    assert risks(fitted, cohort) == approx(risks(shipped, cohort), abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("model", list(map(glycue.load_model, built_in_ids())), ids=built_in_ids())
def test_what_a_built_in_model_has_seen_is_what_its_card_says(model):
    said = model.card.development
    spans = re.findall(r"NHANES (\d{4})-(\d{4})", said)
    cycles = {f"NHANES {cycle}" for cycle in CYCLES for first, last in spans if first <= cycle[:4] <= last}
    assert fitted_on(model) == ({CHINESE_COHORT} if CHINESE_COHORT in said else cycles)


def test_a_cycle_that_a_model_was_recalibrated_on_is_no_test_in_any_cohort(data):
    fasting, everyone = (workbench.nhanes_dataset(data / "nhanes", cohort=name) for name in ("casacchia", "screening"))
    child = workbench.recalibrate(fasting, "wells-refit", repeats=10).model
    first = [workbench.validate(everyone, model, repeats=10).findings[0] for model in ("wells-refit", child)]
    assert [text.startswith("This is no test") for text in first] == [False, True]
