"""The page of each model, and their index."""

import re
from html import unescape

import pytest
from msgspec.structs import replace

from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.models.recalibration import Recalibration
from glycue.models.registry import built_in_ids, fingerprint, load_model, save_model
from glycue.settings import Settings
from tests.web.browsing import MARKUP, check_is_usable
from tests.web.test_calculator import visit

PARENT = load_model("routine-ehr")
TEXTS = ("name", "predicts", "outcome", "citation", "method", "development", "validation", "threshold")
LOCAL = replace(
    PARENT,
    id="ours-2.1",
    threshold=0.31,
    card=replace(PARENT.card, origin="recalibrated", limits=(f"`{MARKUP}`",), **dict.fromkeys(TEXTS, MARKUP)),
    lineage=(Recalibration(PARENT.id, fingerprint(PARENT), "clinic.csv", "HbA1c", 4321, 987, False, -0.2, 1.1),),
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The settings of a site with a recalibrated model of its own."""
    folder = tmp_path_factory.mktemp("site")
    save_model(LOCAL, folder / "ours.json")
    return {"database_url": f"sqlite:///{folder}/store.sqlite3", "models": [str(folder / "ours.json"), PARENT.id]}


@pytest.fixture(scope="module")
def client(site):
    return visit(**site)


@pytest.fixture(scope="module")
def base(site):
    with in_background(create_app(Settings(**site))) as address:
        yield address


def words(client, path):
    answer = client.get(path)
    assert answer.status_code == 200
    return " ".join(unescape(re.sub("<[^>]+>", " ", answer.text)).split())


@pytest.mark.parametrize("model_id", built_in_ids())
def test_every_built_in_model_has_a_page_with_its_own_figures(client, model_id):
    model, shown = load_model(model_id), words(client, f"/models/{model_id}")
    for text in (model.card.validation, model.card.threshold, model.card.citation, fingerprint(model)):
        assert text in shown
    assert ("No card in the health record" not in shown) is model.gives_cards


def test_the_index_links_to_every_model_with_the_sites_first_and_speaks_of_the_rules(client):
    linked = re.findall(r'href="models/(.+?)"', client.get("/models").text)
    assert linked[:2] == [LOCAL.id, PARENT.id]
    assert sorted(linked[1:]) == list(built_in_ids())
    assert "rules use age and, through the site's guideline, can use ancestry" in words(client, "/models")


def test_a_recalibrated_model_names_its_parent_but_not_the_sites_data(client):
    shown = words(client, f"/models/{LOCAL.id}")
    assert "Threshold at this site. 31.0%" in shown
    assert "From routine-ehr, on 4,321 people." in shown
    assert "clinic.csv" not in shown


def test_any_other_name_is_not_found_even_that_of_a_file(client, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    save_model(LOCAL, "nearby.json")
    for name in ("retired-model", "nearby.json"):
        answer = client.get(f"/models/{name}")
        assert (answer.status_code, "There is no such model" in answer.text, name in answer.text) == (404, True, False)


@pytest.mark.parametrize(
    ("model_id", "said"),
    [
        ("routine-ehr", "Race and ethnicity. Used as an input."),
        ("routine-ehr", "Age No limit No result."),
        ("routine-ehr", "BMI 24 months It does without."),
        ("wells-refit", "Sex at birth. Used to work out eGFR. Age."),
        ("wells-refit", "BMI 24 months No result."),
        ("hong-kong-lr", "Race and ethnicity. Not used. Sex at birth. Not used. Age. Used as an input."),
        ("guangzhou-bn", "Age. It decides whom the model is for."),
        ("guangzhou-bn", "Waist 24 months A later model"),
        ("uspstf", "BMI 24 months No result, if the total depends on it."),
    ],
)
def test_it_says_what_is_used_and_what_a_gap_does(client, model_id, said):
    assert said in words(client, f"/models/{model_id}")


@pytest.mark.parametrize(
    ("settings", "path", "said"),
    [
        ({"thresholds": {"routine-ehr": 0.4}}, "/models/routine-ehr", "Threshold at this site. 40.0%"),
        ({"thresholds": {"routine-ehr": 0.4}}, "/models/routine-ehr", "no sensitivity or specificity for it"),
        ({"look_back_months": {"bmi": 1}}, "/models/routine-ehr", "BMI 1 month It"),
        ({"use_race": False}, "/models/routine-ehr", "Race and ethnicity. Not used. The model can take it"),
        ({"use_race": False}, "/models/routine-ehr", "measured with race may not hold here"),
        ({"use_race": False}, "/models/wells-refit", "needs race, which this site does not use"),
        ({"use_race": False}, "/models", "This site hides race"),
    ],
)
def test_it_follows_the_sites_settings(client, site, settings, path, said):
    assert said not in words(client, path)
    assert said in words(visit(**site, **settings), path)


def test_the_statistics_are_on_the_first_screen_of_a_side_panel(page, base):
    page.goto(f"{base}/models")
    check_is_usable(page)
    page.click("a[href$='/routine-ehr']")
    check_is_usable(page)
    page.set_viewport_size({"width": 400, "height": 800})
    for figures in (PARENT.card.validation, PARENT.card.threshold):
        box = page.get_by_text(figures).bounding_box()
        assert box["y"] + box["height"] <= 800
    page.get_by_role("link", name="All models").click()
    assert page.url == f"{base}/models"


@pytest.mark.parametrize("path", ["models", f"models/{LOCAL.id}"])
def test_markup_in_a_models_file_stays_text(page, base, path):
    page.goto(f"{base}/{path}")
    assert MARKUP in page.inner_text("main")
    assert page.locator("img").count() == 0
    check_is_usable(page)
