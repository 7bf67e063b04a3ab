"""No command replaces a file of another kind or leaves a draft, and a file past a limit is refused."""

import json
import signal
import subprocess
import sys
from importlib.resources import files

import pytest
import xlsxwriter

import glycue
from glycue.cli import main
from glycue.errors import InputError, ModelError, SettingsError
from glycue.extracts.queries import read_queries
from glycue.files import parse_toml
from glycue.predictors.catalogue import FLAGS
from glycue.settings import load_settings
from glycue.tables.formats import read_table

MODEL = (files("glycue.models") / "files" / "guangzhou-bn.json").read_text("utf-8")
TABLE = "age,sex,bmi,glucose,hba1c\n" + "".join(
    f"{30 + n % 40},female,{20 + n % 17},{85 + n % 37},{5 + n % 13 / 20 + n % 37 / 40}\n" for n in range(300)
)
SCORE = "score in.csv --model routine-ehr --out"
STALLED = """
import sys, time
from glycue.cli import main
from glycue.tables import formats

formats.write_csv = lambda *_: (print(flush=True), time.sleep(300))
main()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command in this process, beside a table. It gives the error, if any."""

    def run(command):
        monkeypatch.setattr(sys, "argv", ["glycue", *command.split()])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or ""

    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TABLE)
    return run


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("validate in.csv --model routine-ehr --out local.html", "local.json", MODEL),
        ("validate in.csv --model routine-ehr --out index.html", "index.html", "<!doctype html><title>Ours</title>"),
        ("recalibrate in.csv --model routine-ehr --out key.json", "key.json", '{"kty": "EC"}'),
        ("recalibrate in.csv --model routine-ehr --out a.json --report local.html", "local.json", MODEL),
        ("fit lasso in.csv --out old.json", "old.json", f'{{"report": "fit", "findings": [], "model": {MODEL}}}'),
        (f"{SCORE} other.csv", "other.csv", TABLE),
        (f"{SCORE} other.xlsx", "other.xlsx", "notes"),
        (f"{SCORE} other.parquet", "other.parquet", "notes"),
        ("conformance http://127.0.0.1:0 --junit pom.xml", "pom.xml", "<project/>"),
    ],
    ids=lambda text: text[:12],
)
def test_a_file_of_another_kind_is_left_as_it_is(run, tmp_path, command, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    assert f"{name} is not " in run(command)
    assert {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()} == {"in.csv": TABLE, name: content}


@pytest.mark.parametrize(
    "command",
    [
        *(f"{SCORE} out.{ending}" for ending in ("csv", "tsv", "xlsx", "parquet")),
        "recalibrate in.csv --model routine-ehr --out local.json --repeats 100",
    ],
)
def test_a_command_replaces_what_it_wrote_before(run, command):
    assert [run(command), run(command)] == ["", ""]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_draft_for_good(run, tmp_path, stop):
    command = f"{SCORE} out.csv"
    with subprocess.Popen([sys.executable, "-c", STALLED, *command.split()], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.send_signal(stop)
    if stop == signal.SIGKILL:
        assert run(command) == ""
        (tmp_path / "out.csv").unlink()
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("part", ["a", ' "a.b" ', "'a'"])
@pytest.mark.parametrize(("read", "error"), [(load_settings, SettingsError), (read_queries, InputError)])
def test_a_toml_key_of_many_parts(tmp_path, read, error, part):
    (path := tmp_path / "deep.toml").write_text(".".join([part] * 1000) + " = 1")
    with pytest.raises(error, match="limit of 64 dotted parts"):
        read(path)


def test_a_long_list_of_dotted_codes_is_no_such_key():
    assert parse_toml(f"codes = {json.dumps(['E11.9'] * 5000)}") == {"codes": ["E11.9"] * 5000}


@pytest.mark.parametrize(("far", "rows"), [(1, 2), (None, 200)], ids=["a value", "only a format"])
def test_a_very_wide_workbook(tmp_path, far, rows):
    with xlsxwriter.Workbook(path := tmp_path / "wide.xlsx") as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for row in range(rows):
            sheet.write_row(row, 0, [50, 30] if row else ["age", "bmi"])
            sheet.write(row, 16_383, far, bold)
    with pytest.raises(InputError, match="limit of 2,000 columns"):
        read_table(path)


@pytest.mark.parametrize(("reach", "is_dense"), [(1, False), (10, True)])
def test_a_dense_network(tmp_path, reach, is_dense):
    names = [*(name for name in FLAGS if name != "diabetes"), "age", "bmi", "glucose"][-20:]
    families = {name: names[max(place - reach, 0) : place] for place, name in enumerate(names)}
    nodes = [{"input": x, "parents": own, "chances": [[0.5, 0.5]] * 2 ** len(own)} for x, own in families.items()]
    nodes[-3:] = [node | {"cuts": [50]} for node in nodes[-3:]]
    network = {"kind": "network", "nodes": nodes, "parents": names[9:11], "risks": [0.1, 0.2, 0.3, 0.4]}
    (path := tmp_path / "dense.json").write_text(
        json.dumps(
            {x: json.loads(MODEL)[x] for x in ("format", "id", "threshold", "population", "card")}
            | {"parameters": network}
        )
    )
    if is_dense:
        with pytest.raises(ModelError, match="too dense"):
            glycue.load_model(path)
    else:
        assert len(glycue.load_model(path).parameters.nodes) == 20
