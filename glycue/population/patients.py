"""The last pass: a share of the patients is assessed, and written as that share of each result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.chart.dates import Now
from glycue.chart.notes import FOR_A_SITE_TO_MEND
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Patient
from glycue.fhir_mappers.sources import SOURCES
from glycue.pipeline import Pipeline
from glycue.population import rows
from glycue.population.damage import is_condition
from glycue.population.first_tests import first_test, is_undatable
from glycue.population.resources import risk_assessment
from glycue.population.shuffle import gather
from glycue.population.sifting import LOST
from glycue.population.tally import RISK_BANDS, Tally
from glycue.screening.assessment import Assessment

ASSESSMENTS, FIRST_TESTS, RISKS, ENTRIES = "assessments", "first-tests", "risks", "entries"
_SCORED_AT_ONCE = 250


@dataclass(frozen=True)
class Task:
    """What is the same for every share."""

    pipeline: Pipeline
    now: Now
    record_number_system: str | None
    first_tests: bool
    with_draw: bool
    unread: dict[str, str]
    """Sources that the server could not export for anyone."""
    troubled: frozenset[str]
    """Patients whom the server's errors name."""
    retired: frozenset[str]
    ehr: str | None
    """Under which the run is recorded in the store, if it is."""
    versions: dict[str, str]
    """Of each model, by id."""


def assess_share(task: Task, work: AbstractFileSystem, paths: Sequence[str], share: range, prefix: str) -> Tally:
    tally, assessed, tests, risks = Tally(), list[dict[str, Any]](), list[dict[str, Any]](), list[dict[str, Any]]()
    records, entries = _records(task, gather(work, paths, share), tally), list[dict[str, Any]]()
    while batch := list(islice(records, _SCORED_AT_ONCE)):
        charts = [task.pipeline.chart(record, patient, task.now) for patient, record in batch]
        screened = task.pipeline.assess(charts)
        if task.ehr:
            # Only a run that is recorded waits for SQLAlchemy to load.
            from glycue.population import keeping

            entries += keeping.entries(screened, task.ehr, task.versions, is_now=task.now != Now.on(task.now.today))
        for (_, record), chart, found in zip(batch, charts, screened, strict=True):
            number = rows.record_number(next(record.resources(Patient), None), task.record_number_system)
            assessed.append(rows.assessed(found, number))
            risks += [risk_assessment(found, found.estimate)] if found.estimate else []
            _count(found, tally)
            chart_on = partial(task.pipeline.chart, record, chart.patient_id)
            if task.first_tests and (test := first_test(chart, chart_on, task.pipeline, with_draw=task.with_draw)):
                tests.append(rows.tested(*test))
            elif task.first_tests:
                tally.counts["undated"] += is_undatable(chart)
    tables = (ASSESSMENTS, assessed, rows.ASSESSED), (FIRST_TESTS, tests, rows.TESTED), (ENTRIES, entries, None)
    for name, found_rows, schema in tables:
        with work.open(f"{prefix}-{name}", "wb") as file:
            pq.write_table(pa.Table.from_pylist(found_rows, schema), file)
    work.pipe_file(f"{prefix}-{RISKS}", msgspec.json.Encoder().encode_lines(risks))
    return tally


def _records(task: Task, groups: Iterable[tuple[str, list[bytes]]], tally: Tally) -> Iterator[tuple[str, Record]]:
    for patient, items in groups:
        if patient in task.retired:
            tally.counts["merged"] += 1
            continue
        record = Record()
        record.unread |= task.unread
        for item in items:
            if item.startswith(LOST):
                record.unread |= unread_for(item[1:].decode(), "a line of the export could not be read")
            else:
                record.add_entry(item)
        if patient in task.troubled:
            record.unread |= unread_for("", "the server reported an error about this patient")
        if any(record.resources(Patient)) or any(bad.lost == "patient" for bad in record.malformed):
            yield patient, record
        elif not all(item.startswith(LOST) for item in items):
            tally.counts["absent patients"] += 1
            # Such a reference may be to a Patient who is here under another id.
            by_uuid = f"urn:uuid:{patient}".encode()
            tally.counts["unplaced diagnoses"] += sum(by_uuid in item and is_condition(item) for item in items)


def unread_for(kind: str, why: str) -> dict[str, str]:
    """The sources of that type of resource; or all of them, if it could be of any."""
    return {key: why for key, source in SOURCES.items() if kind in {source.resource_type, "", "Bundle"}}


def _count(found: Assessment, tally: Tally) -> None:
    tally.decisions[found.decision.value] += 1
    if estimate := found.estimate:
        tally.risks[estimate.model.card.predicts, min(int(estimate.risk * RISK_BANDS), RISK_BANDS - 1)] += 1
        tally.missing.update(found.missing)
    for ignored in found.ignored:
        if ignored.reason.kind in FOR_A_SITE_TO_MEND:
            tally.set_aside[f"{ignored.source.partition('/')[0]}: {ignored.why}"] += 1
