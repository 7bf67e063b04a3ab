"""Assessing a share of the patients, from any source: their charts into rows, and the counts of a run."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from hashlib import sha256
from itertools import compress, islice
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from glycue.chart.dates import Now
from glycue.chart.facts import NO_ID, Chart
from glycue.chart.notes import FOR_A_SITE_TO_MEND
from glycue.messages import Message
from glycue.pipeline import Pipeline
from glycue.population.cautions import caution_for
from glycue.population.lost_data import Sign, signs_in
from glycue.population.past_tests import is_undatable, screening_tests
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.screening.assessment import Assessment, Estimate, Priority, Topic
from glycue.screening.coverage import kinds_found
from glycue.screening.quiet import Prompt
from glycue.screening.reasons import Reason
lazy from glycue.population.storing import entries_for

_MOST_LISTED = 1000
RISK_BANDS = 20
ASSESSMENTS, PAST_TESTS, RISKS, ENTRIES = "assessments", "past-tests", "risks", "entries"
_SCORED_AT_ONCE = 250
_PREDICTORS = {
    name: pa.float64() if name in MEASURES else pa.string() if name in CHOICES else pa.bool_() for name in PREDICTORS
}
_TEXTS = ("patient", "record_number", "decision", "topic", "priority", "test", "model", "predicts", "action", "offers")
ASSESSED_SCHEMA = pa.schema(
    dict.fromkeys((*_TEXTS, "alarm", "result", "reasons", "caution", "due_by"), pa.string())
    | dict.fromkeys(("on_order", "deceased", "guideline_due"), pa.bool_())
    | dict.fromkeys(("risk", "threshold", "diabetes_risk", "urgency"), pa.float64())
    | {"as_of": pa.date32(), "earlier_ids": pa.list_(pa.string())}
    | _PREDICTORS
)
# Everyone in it was undiagnosed, and a column of that name would be taken for an outcome.
_TESTED_SCHEMA = pa.schema(
    {"patient": pa.string(), "date": pa.date32()} | {n: x for n, x in _PREDICTORS.items() if n != "diabetes"}
)
OWN_COLUMNS = frozenset([*ASSESSED_SCHEMA.names, *_TESTED_SCHEMA.names])


class DueBy(StrEnum):
    """What puts a patient on the worklist."""

    RULE = "rule"
    """A result, a diagnosis, a special group or likely diabetes: whatever the screening threshold is."""
    RISK = "risk"
    GUIDELINE = "guideline"


class BadLine(NamedTuple):
    """A line of the source that could not be read."""

    file: str
    line: int
    why: Message


@dataclass
class RunTally:
    """What is counted along the way. Each task has its own, and they are added up."""

    resources: Counter[str] = field(default_factory=Counter)
    """By type, of all that were read."""
    kinds_found: Counter[str] = field(default_factory=Counter)
    """By kind of data, the adults who have it."""
    set_aside: Counter[str] = field(default_factory=Counter)
    server_messages: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By severity and text."""
    decisions: Counter[str] = field(default_factory=Counter)
    risks: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By what is predicted, and band."""
    missing: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    signs: Counter[tuple[Sign, bool]] = field(default_factory=Counter)
    """By sign of lost data, and whether they show it, the patients who count for it."""
    bad_lines: list[BadLine] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The names of files that were passed over."""

    def add(self, other: RunTally) -> None:
        for name in (each.name for each in fields(other)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, list):
                mine += theirs
            else:
                mine.update(theirs)
        # Texts from a record can each be different.
        if len(self.set_aside) > 20 * _MOST_LISTED:
            self.set_aside = Counter(dict(self.set_aside.most_common(10 * _MOST_LISTED)))


def in_words(counts: Mapping[str, int]) -> list[str]:
    return [f"{what}: {count:,}." for what, count in counts.items() if count]


class SourcePatient(NamedTuple):
    """One patient, as a source hands them over."""

    record_number: str | None
    chart_on: Callable[[Now], Chart]
    groups: Mapping[str, str | None] = {}
    """Their value in each column of `Task.by`. One that is left out is unknown."""
    has_diagnoses: bool = True
    has_results: bool = True
    """Whether the source has any for them, even of no use to Glycue."""


Share = Callable[[RunTally], Iterator[SourcePatient]]
"""Reads some of a source's patients on a worker, and counts those whom it leaves out."""


class Task(NamedTuple):
    """What is the same for every share."""

    pipeline: Pipeline
    now: Now
    validation_table: bool
    with_draw: bool
    ehr: str | None
    """The name under which the run is recorded in the store, if it is."""
    versions: dict[str, str]
    """The fingerprint of each model, by id."""
    by: tuple[str, ...] = ()
    """The columns of `--by` that the source fills."""

    def with_groups(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema([*schema, *(pa.field(name, pa.string()) for name in self.by)])


def assess_share(task: Task, share: Share, work: AbstractFileSystem, prefix: str) -> RunTally:
    """Assesses a share, and writes its part of each output to a file that starts with `prefix`."""
    assessed, tests, risks, entries = (list[dict[str, Any]]() for _ in range(4))
    patients = share(tally := RunTally())
    while batch := list(islice(patients, _SCORED_AT_ONCE)):
        charts = [patient.chart_on(task.now) for patient in batch]
        screened = task.pipeline.assess(charts)
        by_guideline = _due_by_guideline(screened, task.pipeline)
        if task.ehr:
            entries += entries_for(screened, task.ehr, task.versions, is_now=task.now != Now.on(task.now.today))
        for (number, chart_on, given, has_diagnoses, has_results), chart, found in zip(
            batch, charts, screened, strict=True
        ):
            values = _values(found)
            groups = {name: (given.get(name) or "").strip() or None for name in task.by}
            row = _assessed_row(found, number)
            assessed.append({**values, **row, "guideline_due": found.patient in by_guideline, **groups})
            risks += [_risk_assessment(found, found.estimate)] if found.estimate else []
            _count(found, values, tally)
            tally.signs.update(signs_in(found, has_diagnoses=has_diagnoses, has_results=has_results))
            if task.validation_table:
                own = list(screening_tests(chart, chart_on, task.pipeline, with_draw=task.with_draw))
                tests += [row | groups for row in own]
                tally.counts["undated"] += not own and is_undatable(chart)
    for name, rows, schema in (
        (ASSESSMENTS, assessed, task.with_groups(ASSESSED_SCHEMA)),
        (PAST_TESTS, tests, task.with_groups(_TESTED_SCHEMA)),
        (ENTRIES, entries, None),
    ):
        with work.open(f"{prefix}-{name}", "wb") as file:
            pq.write_table(pa.Table.from_pylist(rows, schema), file)
    work.pipe_file(f"{prefix}-{RISKS}", msgspec.json.Encoder().encode_lines(risks))
    return tally


def _due_by(found: Assessment) -> DueBy | None:
    if not (advice := found.advice) or advice.topic is Topic.PREDIABETES:
        return None
    if advice.priority is Priority.LOW:
        return DueBy.GUIDELINE
    return DueBy.RISK if found.by_model and advice.priority is Priority.NORMAL else DueBy.RULE


def _due_by_guideline(screened: list[Assessment], pipeline: Pipeline) -> set[str]:
    """Those whom the guideline makes due, or would if their risk were under the threshold."""
    at_risk = [found for found in screened if _due_by(found) is DueBy.RISK]
    would_be = compress(at_risk, pipeline.policy.due_by_guideline(list(map(_values, at_risk))))
    return {found.patient for found in (*would_be, *(own for own in screened if _due_by(own) is DueBy.GUIDELINE))}


def _has_died(found: Assessment) -> bool:
    return found.grounds[0].kind is Reason.DIED


def _count(found: Assessment, values: Mapping[str, Any], tally: RunTally) -> None:
    tally.decisions[found.decision.value] += 1
    if not _has_died(found):
        tally.kinds_found.update(kinds_found(values))
    if estimate := found.estimate:
        tally.risks[estimate.model.card.predicts, min(int(estimate.risk * RISK_BANDS), RISK_BANDS - 1)] += 1
        tally.missing.update(found.missing)
    for ignored in found.ignored:
        if ignored.reason.kind in FOR_A_SITE_TO_MEND:
            tally.set_aside[f"{ignored.source.partition('/')[0]}: {ignored.why}"] += 1


def _assessed_row(found: Assessment, number: str | None) -> dict[str, Any]:
    estimate, advice = found.estimate, found.advice
    return {
        "patient": found.patient,
        "record_number": number,
        "earlier_ids": found.earlier_ids,
        "as_of": found.as_of,
        "decision": found.decision.value,
        "due_by": _due_by(found),
        "deceased": _has_died(found),
        "test": found.test.value,
        "model": estimate and estimate.model.id,
        "predicts": estimate and estimate.model.card.predicts,
        "risk": found.risk,
        "threshold": estimate and estimate.threshold,
        "diabetes_risk": found.diabetes_risk,
        **(Prompt.of(advice, found.alarm)._asdict() if advice else {}),
        "result": advice and advice.result and advice.result.describe(),
        "urgency": advice and advice.weight,
        "on_order": advice and advice.is_on_order,
        "action": advice and advice.action,
        "reasons": " ".join(found.reasons),
        "caution": caution_for(found),
    }


def _values(found: Assessment) -> dict[str, Any]:
    return {name: known.value for name, known in found.predictors.items()}


def _risk_assessment(found: Assessment, estimate: Estimate) -> dict[str, Any]:
    model, predictors = estimate.model, found.predictors
    sources = {source for name in estimate.contributions if name in predictors for source in predictors[name].source}
    basis = [{"reference": source} for source in sorted(sources) if not source.endswith(NO_ID)]
    return {
        "resourceType": "RiskAssessment",
        "id": resource_id(found.patient, found.as_of),
        "status": "final",
        "method": {"coding": [{"system": "urn:glycue:model", "code": model.id, "display": model.card.name}]},
        "subject": {"reference": f"Patient/{found.patient}"},
        "occurrenceDateTime": found.as_of.isoformat(),
        **({"basis": basis} if basis else {}),
        "prediction": [{"outcome": {"text": model.card.predicts}, "probabilityDecimal": round(estimate.risk, 4)}],
    }


def resource_id(*parts: object) -> str:
    """An id that is the same for the same parts, so that loading one run into the EHR twice makes nothing twice."""
    return f"glycue-{sha256(' '.join(map(str, parts)).encode()).hexdigest()[:40]}"
