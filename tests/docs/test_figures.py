"""The docs' tables and figures agree with the code."""

import re

import pytest

import glycue
from glycue.chart.terminology import tables_by_concept
from glycue.fhir_mappers.sources import SOURCES
from glycue.models.registry import built_in_ids
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.screening.policy import Rules
from glycue.screening.quiet import QUIET_DAYS
from glycue.workbench.papers.catalogue import reproduce
from glycue.workbench.papers.shipping import Sources
from tests.docs.manual import PAGES, ROOT


def predictor_table():
    def row(name, predictor):
        if measure := MEASURES.get(name):
            low, high = measure.plausible
            values, other_units = f"{low:g} to {high:g} {measure.unit}", ", ".join(measure.other_units)
        else:
            values, other_units = ", ".join(CHOICES[name].levels) if name in CHOICES else "true, false", ""
        return f"| `{name}` | {predictor.label} | {values} | {other_units} | {predictor.look_back or ''} |"

    return "\n".join(row(name, predictor) for name, predictor in PREDICTORS.items())


def test_the_table_of_predictors():
    assert predictor_table() in PAGES["records"], f"docs/records.md should hold:\n{predictor_table()}"


def test_every_setting_and_prefetch_key_is_described():
    assert [name for name in glycue.Settings.model_fields if f"`{name}" not in PAGES["settings"]] == []
    assert [name for name in Rules.model_fields if f"`rules.{name}`" not in PAGES["settings"]] == []
    assert [key for key in SOURCES if f"`{key}`" not in PAGES["service"]] == []


def test_the_periods_of_quiet():
    rows = re.findall(r"^\| (`.*) \| (\d+) \|$", PAGES["service"], re.MULTILINE)
    assert {answer: int(days) for answers, days in rows for answer in re.findall(r"`(.*?)`", answers)} == QUIET_DAYS


def test_the_concepts_named_for_local_codes_exist():
    table = PAGES["records"].partition("| what | concepts |")[2].partition("\n\n")[0]
    assert {"hba1c_order"} < set(re.findall(r"`(\w+)`", table)) <= tables_by_concept().keys()


@pytest.mark.parametrize("model", ["wells-refit", "wells-lasso-refit"])
def test_the_figures_are_the_model_cards(model):
    card = glycue.load_model(model).card
    figures = re.findall(r"\d+[.,]\d+", card.validation + card.threshold + card.limits[-3])
    assert len(figures) == 12
    assert [figure for figure in figures if figure not in PAGES["models"]] == []


def test_the_quirk_of_hypertension():
    woman = {"age": 57, "sex": "female", "bmi": 32, "glucose": 106}
    neither, diagnosis, both = (
        glycue.load_model("routine-ehr").predict(**woman, hypertension=diagnosed, antihypertensive=treated).risk
        for diagnosed, treated in ((False, False), (True, False), (True, True))
    )
    said = f"{neither:.1%} with neither, {diagnosis:.1%} with the diagnosis alone, and {both:.1%} with both"
    assert said in " ".join(PAGES["routine-ehr"].split())


def test_the_figures_of_the_default_model(data, tmp_path):
    for label, _, value in reproduce("routine-ehr", Sources(data / "nhanes"), tmp_path):
        assert f"| {label} | {value} |" in PAGES["routine-ehr"]
    card = glycue.load_model("routine-ehr").card
    assert re.search(r"0\.\d+", card.validation)[0] in PAGES["README"]
    assert all(pair in PAGES["routine-ehr"] for pair in re.findall(r"\d+% and \d+%", card.limits[-1]))


def test_the_figures_of_the_model_of_diabetes(data, tmp_path):
    for label, _, value in reproduce("routine-ehr-diabetes", Sources(data / "nhanes"), tmp_path):
        assert f"| {label} | {value} |" in PAGES["routine-ehr"]


def test_the_threshold_and_the_examples_of_the_model_of_diabetes():
    model = glycue.load_model("routine-ehr-diabetes")
    [row] = (line for line in PAGES["models"].splitlines() if line.startswith(f"| [`{model.id}`]"))
    assert f"any of {len(model.estimator.inputs) - 1} routine" in row
    assert row.endswith(f"| {model.threshold:.1%} |")
    assert f"its threshold of {model.threshold:.1%}, diabetes" in PAGES["routine-ehr"]
    for who, values in {"25, BMI 21": {"age": 25, "bmi": 21}, "50": {"age": 50}, "80": {"age": 80}}.items():
        risks = (f"{model.predict(**values, glucose=glucose).risk:.1%}" for glucose in (None, 90, 140, 185, 300))
        assert f"| age {who} | {' | '.join(risks)} |" in PAGES["routine-ehr"]


def test_the_figures_beside_the_papers(data, tmp_path):
    for figure in reproduce("casacchia", Sources(data / "nhanes"), tmp_path):
        assert f"| {' | '.join(figure)} |" in PAGES["papers"]
    assert glycue.load_model(tmp_path / "wells-refit-nhanes-weighted.json").lineage[0].weighted


SLOW = (pytest.param(paper, marks=pytest.mark.slow) for paper in ("hong-kong", "guangzhou", "kuwait"))


@pytest.mark.parametrize("paper", ["beijing", *SLOW])
def test_a_paper_gives_the_figures_in_the_docs_and_the_built_in_models(paper, data, tmp_path):
    sources = Sources(data / "nhanes", data / "cohorts" / "rich_healthcare_2018.csv.gz")
    for figure in reproduce(paper, sources, tmp_path):
        assert f"| {' | '.join(figure)} |" in PAGES["papers"]
    assert (tmp_path / "report.html").is_file()
    for name in (name for name in built_in_ids() if name.startswith(paper) and name.endswith("-refit")):
        rebuilt, shipped = glycue.load_model(tmp_path / f"{name}.json"), glycue.load_model(name)
        assert (rebuilt.card, rebuilt.threshold, rebuilt.population) == (
            shipped.card,
            shipped.threshold,
            shipped.population,
        )


@pytest.mark.parametrize("model", [name for name in built_in_ids() if name.endswith("-refit") and "wells" not in name])
def test_each_refit_is_listed_with_its_cards_figure(model):
    loaded = glycue.load_model(model)
    [row] = (line for line in PAGES["models"].splitlines() if line.startswith(f"| `{model}` |"))
    assert re.search(r"C (0\.\d+)", loaded.card.validation)[1] in row
    assert f"| {100 * loaded.threshold:.3g}% |" in row


def test_the_readmes_card_is_the_demos():
    found = glycue.assess(ROOT / "glycue/demo/patients/at-risk.json", as_of="2026-06-01")
    assert f'![A card: "{found.cards[0]["summary"]}"' in PAGES["README"]
