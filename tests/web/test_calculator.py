"""The form for one person, over HTTP."""

import asyncio
import re
import subprocess
import sys
from html import unescape

import httpx
import pytest
from msgspec.structs import replace

import glycue
from glycue.cds.app import create_app
from glycue.models.registry import built_in_ids, load_model, save_model
from glycue.predictors.catalogue import FLAGS
from glycue.settings import Settings

PERSON = {
    **dict.fromkeys(FLAGS.keys() - {"ifg"}, "no"),
    "age": "57",
    "sex": "female",
    "race": "asian",
    "smoking": "former",
    "family_history": "yes",
    "weight": "171 lb",
    "height": "64 in",
    "waist": "36 in",
    "hip": "1.02 m",
    "sbp": "134",
    "dbp": "82",
    "fasting_glucose": "5.9 mmol/L",
    "total_cholesterol": "5.4 mmol/L",
    "hdl": "44 mg/dL",
    "triglycerides": "160 mg/dL",
    "creatinine": "70 umol/L",
    "mch": "29 pg",
    "sleep_hours": "6.5 h/day",
    "vigorous_minutes": "0 min/week",
    "fruit_servings": "1 /day",
}


def visit(**settings):
    """A client of a service with these settings."""
    service = httpx.ASGITransport(create_app(Settings(**settings)))

    async def answer(request):
        response = await service.handle_async_request(request)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

    transport = httpx.MockTransport(lambda request: asyncio.run(answer(request)))
    return httpx.Client(transport=transport, base_url="http://127.0.0.1")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return visit(database_url=f"sqlite:///{tmp_path_factory.mktemp('store')}/store.sqlite3")


def calculate(client, model, person):
    typed = {"model": model, "calculate": "1"}
    for name, text in person.items():
        typed[name], _, typed[f"{name}.unit"] = text.partition(" ")
    answer = client.post("/calculator", data=typed)
    assert (answer.status_code, answer.headers["cache-control"]) == (200, "no-store")
    return unescape(answer.text)


def result(html):
    found = re.search(r'<data class="big" value="(.*?)"', html)
    return found and float(found[1])


def errors(html):
    return dict(re.findall(r'id="(\w+)-about">\s*<p[^>]* class="error">(.*?)</p>', html))


@pytest.mark.parametrize("model", list(map(load_model, built_in_ids())), ids=built_in_ids())
def test_every_model_gives_what_score_gives(client, model):
    person = PERSON | dict.fromkeys(model.population.among, "yes")
    [row] = glycue.score([person], model)
    html = calculate(client, model.id, person)
    assert row[model.gives] is not None
    assert result(html) == pytest.approx(row[model.gives], rel=1e-12)
    card = model.card
    limits = [re.sub("`(.*?)`", r"<code>\1</code>", limit) for limit in card.limits]
    assert all(text in html for text in (card.threshold, card.validation, card.outcome, *limits))
    assert "`" not in html
    assert ("has no sensitivity or specificity" in html) == ("sensitivity" not in card.threshold)
    assert ("A refit:" in html) == model.id.endswith("-refit")


@pytest.mark.parametrize("model", built_in_ids())
def test_an_empty_form_gives_no_result_and_says_what_it_needs(client, model):
    html = calculate(client, model, {})
    if model.startswith("guangzhou"):
        [row] = glycue.score([{"age": "", "waist": "", "bmi": ""}], model)
        assert (row["risk"], row["note"]) == (None, "too little is known for a risk")
        assert (result(html), "Too little is known" in html) == (None, True)
    else:
        assert (result(html), "age" in errors(html) or "sex" in errors(html)) == (None, True)
        assert "does not cover" not in html


@pytest.mark.parametrize(
    ("model", "changes", "expected"),
    [
        ("wells-refit", {"height": ""}, {"bmi": "Needed by this model, unless you give weight and height."}),
        ("ada-test", {"inactive": ""}, {"inactive": "Needed by this model."}),
        ("kuwait-lr-in-hypertension-refit", {"hypertension": ""}, {"hypertension": "Needed by this model."}),
        ("wells-lasso-refit", {"dbp": "140"}, {"dbp": "Diastolic pressure is not below systolic pressure."}),
        ("uspstf", {"weight": "390 kg"}, {"bmi": "BMI from weight and height is implausible."}),
        (
            "hong-kong-lr",
            {"whr": "1.3"},
            {"whr": "The waist and hip give 0.896. Correct one, or leave this blank."},
        ),
        ("routine-ehr", {"age": "570"}, {"age": "Enter a value from 0 years to 120 years."}),
    ],
)
def test_an_error_stands_beside_its_field(client, model, changes, expected):
    html = calculate(client, model, PERSON | changes)
    assert (result(html), errors(html)) == (None, expected)


@pytest.mark.parametrize(
    ("model", "changes", "who"),
    [
        ("routine-ehr", {"age": "15"}, "this age"),
        ("routine-ehr", {"diabetes": "yes"}, "diagnosed diabetes"),
        ("hong-kong-lr", {"kidney_disease": "yes"}, "kidney disease"),
        ("guangzhou-bn-refit", {"fasting_glucose": "130 mg/dL"}, "a fasting glucose of 126 mg/dL or more"),
        ("kuwait-lr-in-hypertension-refit", {}, "anyone but those with hypertension"),
    ],
)
def test_someone_outside_the_population_gets_no_risk(client, model, changes, who):
    html = calculate(client, model, PERSON | changes)
    assert result(html) is None
    assert f"This model does not cover {who}." in html


@pytest.mark.parametrize(("glucose", "diabetic"), [("7,0 mmol/L", True), ("125 mg/dL", False)])
def test_a_glucose_in_the_diabetic_range_is_pointed_out(client, glucose, diabetic):
    html = calculate(client, "routine-ehr", PERSON | {"fasting_glucose": glucose})
    assert ("needs a confirming test" in html) == diabetic


@pytest.mark.parametrize(
    ("model", "person", "step"),
    [
        ("routine-ehr", {"age": "60", "bmi": "38"}, "Offer an HbA1c or a fasting glucose, unless"),
        ("routine-ehr", {"age": "25", "bmi": "21"}, "calls for no test"),
        ("routine-ehr-diabetes", {"age": "36", "bmi": "26"}, "the USPSTF 2021 recommendation calls for one"),
        ("routine-ehr", {"age": "25", "fasting_glucose": "101"}, "fasting glucose is in the prediabetic range"),
        ("routine-ehr", {"age": "15", "glucose": "210"}, "needs a confirming test"),
        ("routine-ehr", {"age": "25", "glucose": "17 mmol/L"}, "Assess the person today"),
        ("routine-ehr", {"age": "15"}, "Choose another model"),
        ("kuwait-hypertension-lr-refit", PERSON | {"fasting_glucose": "", "age": "75"}, "Measure the blood pressure"),
        ("routine-ehr", {"age": "57", "glucose": "210", "diabetes": "yes"}, None),
        ("routine-ehr", {"age": "57", "glucose": "400", "diabetes": "yes"}, "Assess the person today"),
        ("guangzhou-bn", {"age": "57", "fasting_glucose": "140"}, "needs a confirming test"),
        ("routine-ehr", {}, None),
    ],
)
def test_the_next_step(client, model, person, step):
    found = re.search("Next step.</b>(.*?)</p>", calculate(client, model, person))
    assert step in found[1] if step else not found


def test_an_unknown_age_is_named_beside_the_result(client):
    assert "outside the model's population: age" in calculate(client, "guangzhou-bn", {"hypertension": "yes"})


def test_score_too_refuses_lymphocytes_above_the_white_cells():
    [row] = glycue.score([{"age": 57, "wbc": 5, "lymphocytes": 6}], "routine-ehr")
    assert (row["risk"], row["note"]) == (None, "lymphocytes is not below wbc")


def test_a_model_says_when_it_lacks_what_it_rests_on(client):
    assert "says little without the fasting glucose" in calculate(client, "guangzhou-bn-refit", {"age": "60"})
    assert "says little" not in calculate(client, "guangzhou-bn-refit", PERSON)


def test_only_the_guidelines_are_rules():
    assert {id for id in built_in_ids() if load_model(id).is_rule} == {"ada-criteria", "hk-framework", "uspstf"}


def test_a_glucose_may_differ_from_the_fasting_one_that_could_stand_in_for_it(client):
    assert result(calculate(client, "routine-ehr", PERSON | {"glucose": "160 mg/dL"}))


def test_a_sites_threshold_decides_and_borrows_no_figures(client):
    assert "This reaches the threshold of 23.0%" in calculate(client, "wells-refit", PERSON)
    html = calculate(visit(thresholds={"wells-refit": 0.95}), "wells-refit", PERSON)
    assert "This is below the threshold of 95.0%" in html
    assert "own threshold of 95.0%. The model's card has no sensitivity or specificity for it." in html


def test_race_is_neither_asked_nor_used_where_the_site_turns_it_off():
    client = visit(use_race=False)
    html = calculate(client, "routine-ehr", PERSON)
    assert 'id="race"' not in html
    assert result(html) == pytest.approx(glycue.score([PERSON], "routine-ehr", without=["race"])[0]["risk"])
    assert "needs race, which this site does not use" in calculate(client, "wells-refit", PERSON)


def test_a_sites_own_model_comes_first_and_no_path_is_a_model(tmp_path):
    save_model(replace(load_model("wells-refit"), id="ours"), path := tmp_path / "ours.json")
    client = visit(models=[str(path)])
    assert '<option value="ours" selected>' in client.get("/calculator").text
    assert result(calculate(client, "ours", PERSON)) == pytest.approx(glycue.score([PERSON], path)[0]["risk"])
    assert client.get("/calculator", params={"model": str(path)}).status_code == 404


def test_values_in_an_address_are_not_read(client):
    assert client.get("/calculator?age=57&calculate=1").text == client.get("/calculator").text


def test_the_service_starts_without_the_libraries_for_tables():
    script = "import sys, glycue.cds.app as a; a.create_app(); print({'pyarrow', 'openpyxl'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_bmi_that_the_weight_and_height_contradict_gives_no_result(client):
    typed = {"calculate": "1", "age": "50", "weight": "300", "weight.unit": "lb", "height": "66", "height.unit": "in"}
    assert "give 48.4 kg/m2. Correct one" in client.post("/calculator", data=typed | {"bmi": "20"}).text
    assert "Correct one" not in client.post("/calculator", data=typed | {"bmi": "48"}).text
