"""The commands, run as a user runs them."""

import gzip
import json
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from glycue.cli import app
from tests.fake_ehr import FakeEhr
from tests.records import TODAY, bmi, bundle, full_panel, hba1c, patient, prescription

GLYCUE = [sys.executable, "-m", "glycue"]


def run(*arguments, command=GLYCUE):
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, input="", timeout=120)


def output(*arguments):
    done = run(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def words(text):
    return " ".join(text.replace("│", " ").split())


@pytest.fixture
def saved(tmp_path):
    def save(document):
        (tmp_path / "record.json").write_text(json.dumps(document))
        return tmp_path / "record.json"

    return save


def test_demo_prints_cards_and_ends():
    text = words(output("demo"))
    assert "% risk of undiagnosed prediabetes or diabetes: consider an HbA1c" in text
    assert all(part in text for part in ("Glycue: warning", "[ Order a fasting glucose ]", "No card.", "--stay"))


def test_output_to_a_stream_that_is_not_unicode(saved, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "consider an HbA1c" in words(output("assess", saved(bundle(patient(), bmi(34))), "--as-of", TODAY))


def test_assess_json(saved):
    record = bundle(patient(), *full_panel(), hba1c(9, id="9", status="entered-in-error"))
    found = json.loads(output("assess", saved(record), "--as-of", TODAY, "--json"))
    expected = {
        "patient": "p1",
        "as_of": "2024-06-01",
        "decision": "recommend",
        "test": "hba1c",
        "model": "routine-ehr",
    }
    assert found.items() >= expected.items()
    assert found["threshold"] < found["risk"] < 1
    assert found["predictors"]["bmi"]["value"] == 34
    assert found["ignored"] == [{"source": "Observation/9", "why": "entered-in-error"}]
    assert len(found["cards"]) == 1


def test_assess_says_why_there_is_no_card(saved):
    text = words(output("assess", saved(bundle(patient(), bmi(34), hba1c(5.2))), "--as-of", TODAY))
    assert "up-to-date Why there is no card - Last HbA1c 5.2% on 2024-05-01. That is within 36 months." in text


def test_assess_a_gzipped_hook_request(tmp_path):
    path = tmp_path / "request.json.gz"
    path.write_bytes(gzip.compress(json.dumps(FakeEhr(bmi(34)).request()).encode()))
    assert "[ Order an HbA1c ]" in output("assess", path, "--as-of", TODAY)


@pytest.mark.parametrize("chart", [[], [hba1c(9)]])
def test_text_from_a_record_cannot_steer_the_terminal(saved, chart):
    record = bundle(patient(), prescription("metformin \x1b[2J [bold]x[/bold]"), *chart)
    text = output("assess", saved(record), "--as-of", TODAY)
    assert "\x1b" not in text
    assert "[bold]x[/bold]" in text


def test_models():
    assert all(name in output("models") for name in ("wells-refit", "guangzhou-bn", "hong-kong-lr"))
    assert "not like for like" in words(output("models", "wells-refit"))


def test_models_opens_with_which_to_use():
    guidance = words(output("models")).partition("Risk of")[0]
    assert guidance.startswith("Which model to use - Most sites need only the default, routine-ehr.")
    assert '"china" in the settings, each patient gets one of guangzhou-bn-refit,' in guidance
    assert "`glycue models ID`" in guidance


@pytest.mark.parametrize("command", ["", *get_command(app).commands])
def test_help_shows_no_type_beside_a_flag(command):
    text = words(CliRunner().invoke(app, [*command.split(), "--help"]).output)
    assert "--help Show this message" in text
    assert "bool" not in text


def test_fit_writes_a_model_that_assess_can_use(data, tmp_path, saved):
    model = tmp_path / "model.json"
    assert "NHANES 2007-2016" in words(output("fit", "wells-refit", "--nhanes", data / "nhanes", "--out", model))
    found = output("assess", saved(bundle(patient(), *full_panel())), "--as-of", TODAY, "--model", model, "--json")
    assert json.loads(found)["model"] == "wells-refit"


def test_fit_without_its_extra_gives_the_install_command(tmp_path):
    without_pandas = [sys.executable, "-c", "import sys; sys.modules['pandas'] = None; import glycue.__main__"]
    done = run("fit", "wells-refit", "--nhanes", tmp_path, "--out", tmp_path / "m.json", command=without_pandas)
    assert "pip install '.[workbench]'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["assess", "nowhere.json"], "No such file"),
        (["models", "wells"], "wells-refit"),
        (["serve", "--config", "nowhere.toml"], "nowhere.toml"),
        (["fit", "other", "--nhanes", ".", "--out", "m.json"], "no recipe"),
    ],
)
def test_a_mistake_gets_one_plain_line(arguments, message):
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_help_waits_for_no_heavy_library():
    script = "import sys, glycue.cli; print(sorted({'numpy', 'pydantic', 'httpx', 'sqlalchemy'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
