"""Charts, tables and exports to time the interfaces on. Each is made in the working folder."""

import gzip
import json
import re
import sys
from collections import defaultdict
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import duckdb
import msgspec
import numpy as np

from glycue.workbench.data.cohorts import screening_cohort
from glycue.workbench.data.nhanes import load_nhanes
from tests import records
from tests.population.long_tables import flattened, save

CYCLES = ("2007-2008", "2009-2010", "2011-2012", "2013-2014", "2015-2016", "2017-2020")
CANDIDATES = [
    *("age", "sex", "race", "bmi", "waist", "sbp", "dbp", "glucose", "total_cholesterol", "hdl", "triglycerides"),
    *("creatinine", "smoking", "sleep_hours", "hypertension", "cardiovascular_disease", "cancer", "kidney_disease"),
    *("anemia", "antihypertensive", "steroids", "family_history", "inactive"),
]
SCORED = ["age", "sex", "race", "bmi", "glucose", "total_cholesterol", "hdl", "creatinine", "smoking", "hba1c"]
SHORT_RECORD, EXPORTED_ON = 22_000, "2021-04-01"
RECORDS = {"short": SHORT_RECORD, "whole": sys.maxsize}
_OWN_ID = b"<the patient>"
_STANDARD_SYSTEMS = re.compile("|".join(map(re.escape, (records.LOINC, records.SNOMED, records.RXNORM))).encode())
_DATES = ("effectiveDateTime", "authoredOn", "performedPeriod", "period", "occurrenceDateTime", "created", "date")
_PANEL = {records.bmi: 33, records.glucose: 108, records.cholesterol: 215, records.hdl: 42, records.creatinine: 0.9}


class NoTestDataError(Exception):
    pass


def observations(count, until=records.TODAY):
    """A panel every week."""
    rng, panel = np.random.default_rng(count), list(_PANEL.items())
    for number in range(count):
        weeks, place = divmod(number, len(panel))
        measured, usual = panel[place]
        yield measured(round(usual * rng.normal(1, 0.03), 1), str(until - timedelta(weeks=1 + weeks)))


def chart(count):
    path = Path(f"chart-{count}.json")
    path.write_text(json.dumps(records.bundle(records.patient(), *observations(count))))
    return path


class FromTestData:
    def __init__(self, folder):
        self._folder = folder

    def table(self, count, kind):
        """People drawn again and again, with their values blurred so that few rows are alike."""
        if not (path := Path(f"table-{count}.{kind}")).exists():
            rng = np.random.default_rng(0)
            table = self._people[SCORED].sample(count, replace=True, random_state=0).reset_index(drop=True)
            for name, digits in (("bmi", 1), ("glucose", 0), ("total_cholesterol", 0), ("creatinine", 2)):
                table[name] = (table[name] * rng.normal(1, 0.02, count)).round(digits)
            table["mrn"] = [f"{row:08}" for row in range(count)]
            table["clinic"] = rng.choice(["North, 2", "South"], count)
            getattr(table, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
        return path

    def cohort(self, count):
        """Different people, with every candidate of a fit."""
        table = self._people[CANDIDATES].assign(outcome=self._people["hba1c"] >= 5.7).sample(count, random_state=0)
        path = Path(f"cohort-{count}.csv")
        table.astype(dict.fromkeys(table.select_dtypes(["bool", "boolean"]), int)).to_csv(path, index=False)
        return path

    def export(self, patients, most_bytes=SHORT_RECORD, *, local_codes=False):
        """Copies of the Synthea patients under new ids, one NDJSON file for each type."""
        templates = self._templates(most_bytes, local_codes)
        folder = Path(mkdtemp(prefix="export-", dir="."))
        for kind in {kind for each in templates for kind in each}:
            with (folder / f"{kind}.ndjson").open("wb") as file:
                for number in range(patients):
                    file.write(templates[number % len(templates)][kind].replace(_OWN_ID, b"%036d" % number))
        return folder

    def long_tables(self, patients, most_bytes=SHORT_RECORD, *, local_codes=False, kind="parquet"):
        """The patients of `export`, flattened."""
        templates, tables = self._templates(most_bytes), defaultdict(list)
        for place, lines in enumerate(templates):
            resources = map(msgspec.json.decode, b"".join(lines.values()).splitlines())
            for name, rows in flattened(resources).items():
                tables[name] += [row | {"patient": place} for row in rows]
        folder = Path(mkdtemp(prefix="tables-", dir="."))
        with TemporaryDirectory(dir=".") as scratch, duckdb.connect() as db:
            for path in save(tables, Path(scratch)).iterdir():
                system = ", 'urn:site' as system" * (local_codes and path.stem != "patients")
                copies = db.sql(
                    f"select once.* replace (format('{{:036d}}', n) as patient{system}) "
                    f"from read_csv('{path}', all_varchar = true) once join range({patients}) numbers(n) "
                    f"on n % {len(templates)} = cast(patient as int)"
                )
                getattr(copies, f"write_{kind}")(str(folder / f"{path.stem}.{kind}"))
        return folder

    def _templates(self, most_bytes, local_codes=False):
        templates = [_template(path, most_bytes) for path in sorted(self._part("fhir/synthea").glob("*.gz"))]
        for lines in templates if local_codes else ():
            lines.update({kind: _STANDARD_SYSTEMS.sub(b"urn:site", own) for kind, own in lines.items()})
        return templates

    @cached_property
    def _people(self):
        return screening_cohort(load_nhanes(self._part("nhanes"), CYCLES)).dropna(subset=CANDIDATES)

    def _part(self, name):
        if not (path := self._folder / name).is_dir():
            raise NoTestDataError(f"no test data in {path}")
        return path


def _template(path, most_bytes):
    """One patient's lines, by type: the Conditions, and as many other resources, newest first, as fit."""
    resources = [entry["resource"] for entry in msgspec.json.decode(gzip.decompress(path.read_bytes()))["entry"]]
    own, lines, size = resources[0]["id"].encode(), defaultdict(bytes), 0
    resources.sort(key=lambda each: (each["resourceType"] in {"Patient", "Condition"}, _date_of(each)), reverse=True)
    for resource in resources:
        if size > most_bytes and resource["resourceType"] != "Condition":
            break
        line = msgspec.json.encode(resource).replace(b"urn:uuid:" + own, b"Patient/" + own) + b"\n"
        lines[resource["resourceType"]] += line.replace(own, _OWN_ID)
        size += len(line)
    return lines


def _date_of(resource):
    found = next((resource[name] for name in _DATES if name in resource), "")
    return found["start"] if isinstance(found, dict) else found
