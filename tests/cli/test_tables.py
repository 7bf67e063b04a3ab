"""The commands on tables, run as a user runs them."""

import json
import sys

import pandas as pd
import pytest

from tests.cli.test_commands import output, run, words
from tests.workbench.people import AGE_SEX_BMI, people

MODEL = ("--model", AGE_SEX_BMI)


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(1500).rename(columns={"outcome": "Raised"}).assign(wt=2).to_csv("in.csv", index=False)


def test_score_needs_no_extra_and_says_what_it_did(tmp_path):
    (tmp_path / "few.csv").write_text("Age,Sex,BMI,note\n57,M,29.4,a\n43,F,,b\n")
    blocked = "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'jinja2'])); import glycue.__main__"
    done = run("score", "few.csv", *MODEL, "--out", "out.xlsx", command=[sys.executable, "-c", blocked])
    for text in ("1 of 2 rows have a risk", "Columns read: Age, Sex, BMI.", '"input_note"', "1: bmi is unknown"):
        assert text in words(done.stdout)
    assert pd.read_excel("out.xlsx")["note"].tolist()[1] == "bmi is unknown"


def test_the_setting_that_turns_race_off_holds_for_a_table(monkeypatch):
    output("score", "in.csv", "--model", "routine-ehr", "--out", "with.csv")
    output("score", "in.csv", "--model", "routine-ehr", "--out", "asked.csv", "--without", "race")
    monkeypatch.setenv("GLYCUE_USE_RACE", "false")
    output("score", "in.csv", "--model", "routine-ehr", "--out", "set.csv")
    used, asked, by_setting = (pd.read_csv(f"{name}.csv") for name in ("with", "asked", "set"))
    assert by_setting.equals(asked)
    assert (by_setting["risk"] != used["risk"]).all()


def test_validate_recalibrate_and_compare(tmp_path):
    columns = ("in.csv", "--outcome", "raised", "--weights", "wt", "--repeats", 50)
    assert "GLYCUE_MODELS=local.json" in output("recalibrate", *columns, *MODEL, "--out", "local.json")
    assert "Lineage" in output("models", "local.json")
    others = (*MODEL, "--model", "uspstf", "--threshold", "age-sex-bmi-refit=0.4")
    printed = output("validate", *columns, "--model", "local.json", *others, "--out", "report.html")
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert report["findings"][0] in words(printed)
    assert [model["threshold"] for model in report["models"]] == [0.24, 0.4, 1]
    assert report["data"]["weighted"]
    assert {"local-report.html", "local-report.json", "report.html"} < {path.name for path in tmp_path.iterdir()}


def test_fit_on_a_table(tmp_path):
    options = ("--outcome", "raised", "--predictors", "age, BMI,glucose", "--check", "splits", "--id", "ours")
    output("fit", "stepdown", "in.csv", *options, "--out", "ours.json")
    report = json.loads((tmp_path / "ours-report.json").read_bytes())
    assert (list(report["selected"]), report["data"]["repeats"]) == (["age", "bmi", "glucose"], 20)
    assert report["model"] == json.loads((tmp_path / "ours.json").read_bytes())


def test_validate_on_nhanes_names_what_it_assumed_and_what_is_no_test(data):
    models = ("--model", "wells-refit", "--model", "findrisc", "--model", "cambridge", "--repeats", 10)
    printed = words(
        output("validate", "--nhanes", data / "nhanes", "--cycles", "2015-2016", *models, "--out", "r.html")
    )
    assert printed.startswith("This is no test of wells-refit")
    assert "daily_fruit_or_vegetables = yes" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "in.csv", *MODEL, "--out", "no/out.csv"], "no folder"),
        (["score", "in.csv", *MODEL, "--out", "out.csv", "--assume", "pcos"], "NAME=VALUE"),
        (["validate", *MODEL, "--out", "r.html"], "Give a table"),
        (["validate", "in.csv", *MODEL, "--out", "r.json"], "must end in .html"),
        (["validate", "in.csv", *MODEL, "--out", "r.html", "--unweighted"], "does not apply to a table"),
        (["validate", "--nhanes", ".", "--cycles", "2019", *MODEL, "--out", "r.html"], "2017-2020"),
        (["recalibrate", "in.csv", *MODEL, "--out", "m.json", "--report", "m.html"], "would overwrite m.json"),
        (["fit", "routine-ehr", "in.csv", "--out", "m.json"], "recalibrate it"),
        (["score", "in.csv", *MODEL, "--out", "out.csv", "--without", "bmi"], "cannot do without bmi"),
        (["fit", "wells-refit", "--nhanes", ".", "--out", "m.json", "--id", "x"], "--id does not apply"),
    ],
)
def test_a_mistake_gets_one_plain_line(arguments, message, tmp_path):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    "command", [("score", "--out", "o.csv"), ("validate", "--out", "o.html", "--outcome", "raised", "--repeats", 10)]
)
def test_a_doubtful_column_stops_the_command_until_it_is_matched(command):
    pd.read_csv("in.csv").rename(columns={"glucose": "POC Glu"}).assign(MRN=7).to_csv("own.csv", index=False)
    arguments = (*command, "own.csv", "--model", "routine-ehr")
    assert '--column "POC Glu=glucose"' in run(*arguments).stderr
    printed = words(output(*arguments, "--column", "POC Glu=glucose"))
    assert "POC Glu as glucose" in printed
    assert "MRN." in printed.partition("Columns not read:")[2]
