"""The worklist of those who are due, and the follow-up list, in the order in which a clinician would see to them."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glycue.population.workload import COLUMNS, Workload
from glycue.screening.assessment import Priority, Topic
from glycue.screening.quiet import Prompt, Shown, was_answered

_FOR_QUIET = ("patient", "earlier_ids", *Prompt._fields)
_RANKED = ("patient", "record_number", "priority", "topic", "risk", "predicts", "caution", "urgency", "on_order")
_READ = {*_FOR_QUIET, *COLUMNS, *_RANKED}


class Worklist(NamedTuple):
    """Who to test, most urgent first."""

    table: pa.Table
    """Their short columns, and the `place` of each in the assessments."""
    due: int
    answered: int
    """Of those due, left out for an answer at a visit."""
    priorities: dict[Priority, int]
    """How many are listed at each."""
    to_call: dict[Priority, int]
    """Of those, the ones at the top, ahead of any who can wait for a test on order."""
    cut: dict[Priority, int]
    """How many at urgent or high priority the capacity left out."""
    expected: dict[str, tuple[int, float]]
    """By what is predicted: how many of those listed have a risk, and their sum."""
    follow_up: pa.Table
    """Those whose results show prediabetes or diabetes, with something still to do. It has no capacity."""
    workload: Workload


def rank_worklist(
    assessments: Path,
    answers: Mapping[str, Sequence[Shown]],
    quiet_days: Mapping[str, int],
    day: date,
    capacity: int | None,
) -> Worklist:
    with pq.ParquetFile(assessments) as file:
        # In batches, since the reader's own buffers would otherwise outgrow the columns.
        batches = file.iter_batches(columns=sorted(_READ), use_threads=False)
        patients = pa.Table.from_batches(batches, pa.schema(map(file.schema_arrow.field, sorted(_READ))))
    due = len(patients) - patients["due_by"].null_count
    patients = _unanswered(patients.append_column("place", [np.arange(len(patients))]), answers, quiet_days, day)
    workload, patients = Workload(patients), patients.select([*_RANKED, "place"])
    ranked = _in_clinical_order(patients.filter(pc.field("topic") != Topic.PREDIABETES.value))
    listed = ranked[:capacity]
    cut = {own: count for own, count in _priorities(ranked[len(listed) :]).items() if own.rank <= Priority.HIGH.rank}
    sums = listed.group_by("predicts").aggregate([("risk", "count"), ("risk", "sum")]).to_pylist()
    with_a_result = pc.field("topic").isin([Topic.DIAGNOSE.value, Topic.PREDIABETES.value])
    return Worklist(
        table=listed,
        due=due,
        answered=due - len(ranked),
        priorities=_priorities(listed),
        to_call=_priorities(listed.select(["priority"]).filter(pc.invert(_waits(listed)))),
        cut=cut,
        expected={row["predicts"]: (row["risk_count"], row["risk_sum"]) for row in sums if row["predicts"]},
        follow_up=_in_clinical_order(patients.filter(with_a_result)),
        workload=workload,
    )


def _unanswered(
    patients: pa.Table, answers: Mapping[str, Sequence[Shown]], quiet_days: Mapping[str, int], day: date
) -> pa.Table:
    """All but those for whom an answer at a visit still holds, under this id or that of a merged record."""
    is_known = pc.is_in(patients["patient"], pa.array(list(answers), pa.string()))
    may_have_answered = pc.or_(is_known, pc.greater(pc.list_value_length(patients["earlier_ids"]), 0))
    asked = patients.filter(pc.and_(may_have_answered, patients["topic"].is_valid()))
    quiet = [
        row["patient"]
        for row in asked.select(_FOR_QUIET).to_pylist()
        if any(
            was_answered(Prompt(*map(row.get, Prompt._fields)), day, answers.get(one, ()), quiet_days)
            for one in (row["patient"], *row["earlier_ids"])
        )
    ]
    return patients.filter(~pc.field("patient").isin(quiet)) if quiet else patients


def _waits(due: pa.Table) -> pa.ChunkedArray:
    """A test on order can wait; a review cannot."""
    cannot_wait = pc.or_(pc.equal(due["priority"], Priority.URGENT.value), pc.equal(due["topic"], Topic.DIAGNOSE.value))
    return pc.and_(due["on_order"], pc.invert(cannot_wait))


def _in_clinical_order(due: pa.Table) -> pa.Table:
    """By priority, then by how high the result or the risk is."""
    keys = {
        "waits": _waits(due),
        "priority": pc.index_in(due["priority"], pa.array([own.value for own in Priority])),
        "urgency": pc.negate(due["urgency"]),
        "patient": due["patient"],
    }
    return due.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def _priorities(rows: pa.Table) -> dict[Priority, int]:
    counts = {row["values"]: row["counts"] for row in rows["priority"].value_counts().to_pylist()}
    return {priority: counts[priority] for priority in Priority if priority in counts}
