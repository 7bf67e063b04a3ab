"""Who to test, most urgent first."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glycue.screening.assessment import Decision
from glycue.screening.quiet import Shown, was_answered

_READ = ("patient", "record_number", "decision", "test", "action", "risk", "predicts", "reasons", "alarm")
_DUE = [("decision", "in", [Decision.CONFIRM.value, Decision.RECOMMEND.value])]


class Worklist(NamedTuple):
    table: pa.Table
    due: int
    answered: int
    """Of those due, left out for an answer at a visit."""
    expected: dict[str, tuple[int, float]]
    """By what is predicted: how many of those listed have a risk, and their sum."""


def worklist(
    assessments: Path,
    answers: Mapping[str, Sequence[Shown]],
    quiet_days: Mapping[str, int],
    day: date,
    capacity: int | None,
) -> Worklist:
    """Results in the diabetic range; then those due by a guideline, whom no model covers; then by risk."""
    due = pq.read_table(assessments, columns=list(_READ), filters=_DUE)
    asked = due.filter(pc.is_in(due["patient"], pa.array(list(answers), pa.string()))).select(["patient", "alarm"])
    quiet = [
        row["patient"]
        for row in asked.to_pylist()
        if was_answered(row["alarm"], day, answers[row["patient"]], quiet_days)
    ]
    listed = due.filter(pc.invert(pc.is_in(due["patient"], pa.array(quiet, pa.string()))))
    keys = pa.table(
        {"decision": listed["decision"], "urgency": pc.fill_null(listed["risk"], 2), "id": listed["patient"]}
    )
    order = pc.sort_indices(keys, [("decision", "ascending"), ("urgency", "descending"), ("id", "ascending")])
    listed = listed.take(order[:capacity])
    sums = listed.group_by("predicts").aggregate([("risk", "count"), ("risk", "sum")]).to_pylist()
    table = pa.table(
        {
            "rank": np.arange(1, len(listed) + 1),
            **{name: listed[name] for name in _READ[:5]},
            "risk": pc.round(listed["risk"], 3),
            "reason": listed["reasons"],
        }
    )
    expected = {row["predicts"]: (row["risk_count"], row["risk_sum"]) for row in sums if row["predicts"]}
    return Worklist(table, len(due), len(quiet), expected)
