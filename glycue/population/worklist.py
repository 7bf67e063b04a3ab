"""The worklist: those who are due, in the order in which a clinician would see to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glycue.screening.assessment import Priority
from glycue.screening.quiet import Shown, was_answered

_SHOWN = ("patient", "record_number", "priority", "topic", "decision", "test", "action")
_FOR_QUIET = ("patient", "alarm", "priority", "earlier_ids")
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
    due = pq.read_table(assessments, columns=sorted(_READ), filters=pc.field("priority").is_valid())
    quiet = _answered(due, answers, quiet_days, day)
    ranked = _in_clinical_order(due.filter(pc.invert(pc.is_in(due["patient"], pa.array(quiet, pa.string())))))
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
    return Worklist(table, len(due), len(quiet), _priorities(listed), cut, expected)


def _answered(
    due: pa.Table, answers: Mapping[str, Sequence[Shown]], quiet_days: Mapping[str, int], day: date
) -> list[str]:
    """Those for whom an answer at a visit still holds, under this id or that of a merged record."""
    is_known = pc.is_in(due["patient"], pa.array(list(answers), pa.string()))
    asked = due.filter(pc.or_(is_known, pc.greater(pc.list_value_length(due["earlier_ids"]), 0)))
    return [
        row["patient"]
        for row in asked.select(_FOR_QUIET).to_pylist()
        if any(
            was_answered(row["alarm"], row["priority"], day, answers.get(one, ()), quiet_days)
            for one in (row["patient"], *row["earlier_ids"])
        )
    ]


def _in_clinical_order(due: pa.Table) -> pa.Table:
    """By priority, then by how high the result or the risk is. A test on order can wait; an urgent review cannot."""
    keys = {
        "waits": pc.and_(due["on_order"], pc.not_equal(due["priority"], Priority.URGENT.value)),
        "priority": pc.index_in(due["priority"], pa.array([own.value for own in Priority])),
        "urgency": pc.negate(due["urgency"]),
        "patient": due["patient"],
    }
    return due.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def _priorities(rows: pa.Table) -> dict[Priority, int]:
    counts = Counter(rows["priority"].to_pylist())
    return {priority: counts[priority] for priority in Priority if counts[priority]}
