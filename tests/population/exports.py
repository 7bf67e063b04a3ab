"""Exports for tests, and what `screen` makes of them."""

import csv
import json
from pathlib import Path
from tempfile import mkdtemp

import pyarrow.parquet as pq
import pytest

import glycue
from glycue.errors import ExportError
from glycue.population.job import Choices, screen_export
from glycue.predictors.catalogue import PREDICTORS
from tests.records import TODAY, bmi, condition, full_panel, outcome, patient


def of(patient_id, *resources):
    """Each is made that patient's."""
    return json.loads(json.dumps(resources).replace('p1"', f'{patient_id}"'))


def at_risk(patient_id, *more, **fields):
    return of(patient_id, patient(**fields), *full_panel(), *more)


def clinic():
    """Only the first is due."""
    return [*at_risk("due"), *at_risk("diabetic", condition("E11.9")), *of("well", patient(22), bmi(21))]


def ndjson(resources):
    return b"".join(json.dumps(each).encode() + b"\n" for each in resources)


def write(folder, files):
    """By name: bytes, or resources."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else ndjson(content))
    return folder


def by_type(resources):
    files = {}
    for each in resources:
        files.setdefault(f"{each['resourceType']}.ndjson", []).append(each)
    return files


def manifest(*files, **fields):
    return {"manifest.json": json.dumps({"output": [{"url": "x", **file} for file in files]} | fields).encode()}


def error(*texts, severity="error", **fields):
    issues = [{"severity": severity, "diagnostics": text, **fields} for text in texts]
    return {"errors.ndjson": [outcome() | {"issue": [issue]} for issue in issues]}


def refusal(screen, export, **choices):
    with pytest.raises(ExportError) as refused:
        screen(export, **choices)
    return str(refused.value)


class Results:
    def __init__(self, out, said=()):
        self.out, self.said = out, "\n".join(said)
        rows = pq.read_table(out / "assessments.parquet").to_pylist()
        self.patients = {row["patient"]: row for row in rows}
        assert len(rows) == len(self.patients)
        self.decisions = {name: row["decision"] for name, row in self.patients.items()}
        self.listed = [row["patient"] for row in self.rows("worklist.csv")]
        self.to_follow_up = [row["patient"] for row in self.rows("follow-up.csv")]

    def rows(self, name):
        with (self.out / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def text(self, name):
        return (self.out / name).read_text(encoding="utf-8")

    def check_against(self, found):
        row = self.patients[found.patient]
        assert (row["decision"], row["test"], row["reasons"]) == (found.decision, found.test, " ".join(found.reasons))
        assert (row["risk"] is None and found.risk is None) or abs(row["risk"] - found.risk) < 1e-12
        known = {name: row[name] for name in PREDICTORS if row[name] is not None}
        assert known == {name: each.value for name, each in found.predictors.items()}
        topic = found.advice and found.advice.topic
        assert (found.patient in self.listed) == (topic in ("screen", "confirm", "diagnose"))
        assert (found.patient in self.to_follow_up) == (topic in ("prediabetes", "diagnose"))


def screened(source, out, settings=None, **choices):
    out.mkdir(exist_ok=True)
    choices = Choices(**{"as_of": TODAY, "workers": 1} | choices)
    return Results(out, screen_export(str(source), out, settings or glycue.Settings(), choices))


def screening_in(parent):
    def screen(files, **choices):
        folder = Path(mkdtemp(dir=parent))
        export = write(folder / "export", files if isinstance(files, dict) else by_type(files))
        return screened(export, folder / "out", **choices)

    return screen
