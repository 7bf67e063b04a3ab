"""The worklist of those who are due, and the follow-up list, in the order in which a clinician would see to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glycue.screening.assessment import Priority, Topic
from glycue.screening.quiet import Prompt, Shown, was_answered

_SHOWN = ("patient", "record_number", "priority", "topic", "decision", "test", "action")
_FOR_QUIET = ("patient", "earlier_ids", *Prompt._fields)
_READ = {*_SHOWN, *_FOR_QUIET, "risk", "diabetes_risk", "predicts", "reasons", "caution", "urgency", "on_order"}


class Worklist(NamedTuple):
    """Who to test, most urgent first."""

    table: pa.Table
    due: int
    answered: int
    """Of those due, left out for an answer at a visit."""
    priorities: dict[Priority, int]
    """How many are listed at each."""
    cut: dict[Priority, int]
    """How many at urgent or high priority the capacity left out."""
    expected: dict[str, tuple[int, float]]
    """By what is predicted: how many of those listed have a risk, and their sum."""


def rank_worklist(
    assessments: Path,
    answers: Mapping[str, Sequence[Shown]],
    quiet_days: Mapping[str, int],
    day: date,
    capacity: int | None,
) -> Worklist:
    due = pq.read_table(assessments, columns=sorted(_READ), filters=pc.field("topic") != Topic.PREDIABETES.value)
    ranked = _in_clinical_order(_unanswered(due, answers, quiet_days, day))
    listed = ranked[:capacity]
    table = pa.table(
        {
            "rank": np.arange(1, len(listed) + 1),
            **{name: listed[name] for name in _SHOWN},
            **{name: pc.round(listed[name], 3) for name in ("risk", "diabetes_risk")},
            "reason": listed["reasons"],
            "caution": listed["caution"],
        }
    )
    cut = {own: count for own, count in _priorities(ranked[len(listed) :]).items() if own.rank <= Priority.HIGH.rank}
    sums = listed.group_by("predicts").aggregate([("risk", "count"), ("risk", "sum")]).to_pylist()
    expected = {row["predicts"]: (row["risk_count"], row["risk_sum"]) for row in sums if row["predicts"]}
    return Worklist(table, len(due), len(due) - len(ranked), _priorities(listed), cut, expected)


def follow_up_list(
    assessments: Path, answers: Mapping[str, Sequence[Shown]], quiet_days: Mapping[str, int], day: date
) -> pa.Table:
    """Those whose results show prediabetes or diabetes, with something still to do. It has no capacity."""
    topics = pc.field("topic").isin([Topic.DIAGNOSE.value, Topic.PREDIABETES.value])
    found = pq.read_table(assessments, columns=sorted({*_READ, "result"}), filters=topics)
    ranked = _in_clinical_order(_unanswered(found, answers, quiet_days, day))
    columns = ("patient", "record_number", "priority", "topic", "result", "action", "reasons", "caution")
    return ranked.select(columns).rename_columns({"reasons": "reason"})


def _unanswered(
    due: pa.Table, answers: Mapping[str, Sequence[Shown]], quiet_days: Mapping[str, int], day: date
) -> pa.Table:
    """All but those for whom an answer at a visit still holds, under this id or that of a merged record."""
    is_known = pc.is_in(due["patient"], pa.array(list(answers), pa.string()))
    asked = due.filter(pc.or_(is_known, pc.greater(pc.list_value_length(due["earlier_ids"]), 0)))
    quiet = [
        row["patient"]
        for row in asked.select(_FOR_QUIET).to_pylist()
        if any(
            was_answered(Prompt(*map(row.get, Prompt._fields)), day, answers.get(one, ()), quiet_days)
            for one in (row["patient"], *row["earlier_ids"])
        )
    ]
    return due.filter(pc.invert(pc.is_in(due["patient"], pa.array(quiet, pa.string()))))


def _in_clinical_order(due: pa.Table) -> pa.Table:
    """By priority, then by how high the result or the risk is. A test on order can wait; a review cannot."""
    cannot_wait = pc.or_(pc.equal(due["priority"], Priority.URGENT.value), pc.equal(due["topic"], Topic.DIAGNOSE.value))
    keys = {
        "waits": pc.and_(due["on_order"], pc.invert(cannot_wait)),
        "priority": pc.index_in(due["priority"], pa.array([own.value for own in Priority])),
        "urgency": pc.negate(due["urgency"]),
        "patient": due["patient"],
    }
    return due.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def _priorities(rows: pa.Table) -> dict[Priority, int]:
    counts = Counter(rows["priority"].to_pylist())
    return {priority: counts[priority] for priority in Priority if counts[priority]}
