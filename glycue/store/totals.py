"""The outcomes and the data that the monitor counts, and what `recalibrate` reads."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, NamedTuple

import msgspec
from dateutil.relativedelta import relativedelta
from sqlalchemy import ColumnElement, Connection, case, func, select

from glycue.models.groups import AGE_BANDS, RISK_BANDS
from glycue.models.model import Model
from glycue.predictors.catalogue import Value
from glycue.store.records import LISTED, SHOWN, UNEXPLAINED
from glycue.store.schema import assessments, outcomes

OUTCOME = "HbA1c of 5.7% or more"
RECENT_CALLS = 2000
_QUARTERS = 8
_row, _outcome = assessments.c, outcomes.c
_IS_CASE = case((_outcome.range == "normal", 0), else_=1)


class Cell(NamedTuple):
    """Outcomes that are alike in every way by which the monitor groups them."""

    arm: str
    prompted: bool
    version: str | None
    quarter: str
    age: str | None
    sex: str | None
    race: str | None
    risk: str | None
    tests: int
    cases: int
    diabetic: int
    expected: float
    variance: float


def predicts_the_outcome(model: Model) -> bool:
    """A model's file says so only in words: its card's, or those of the data that it was last recalibrated to."""
    said = [model.card.outcome, *(step.outcome for step in model.lineage[-1:])]
    return OUTCOME in {text.removeprefix("In the data: ").removesuffix(".").removesuffix(" now") for text in said}


def quarters(today: date) -> dict[str, date]:
    """The quarters that the monitor covers, oldest first, each with its first day."""
    this = date(today.year, today.month - (today.month - 1) % 3, 1)
    starts = (this - relativedelta(months=3 * back) for back in reversed(range(_QUARTERS)))
    return {f"{start.year} Q{start.month // 3 + 1}": start for start in starts}


def cells(connection: Connection, versions: Collection[str], periods: Mapping[str, date]) -> list[Cell]:
    """The outcomes, added up by group. The version is None for any but those given."""
    keys = {
        "arm": _outcome.arm,
        "prompted": _outcome.display.in_([SHOWN, LISTED]),
        "version": case((_outcome.model_sha256.in_(versions), _outcome.model_sha256)),
        "quarter": _band(_outcome.drawn_on, periods),
        "age": _band(_outcome.age, AGE_BANDS),
        "sex": _outcome.sex,
        "race": _outcome.race,
        "band": _band(_outcome.risk, RISK_BANDS),
    }
    risk = func.coalesce(_outcome.risk, 0)
    summed = _IS_CASE, case((_outcome.range == "diabetic", 1), else_=0), risk, risk * (1 - risk)
    labelled = [key.label(f"by_{name}") for name, key in keys.items()]
    query = select(*labelled, func.count(), *map(func.sum, summed)).where(_outcome.drawn_on >= min(periods.values()))
    return [Cell._make(row) for row in connection.execute(query.group_by(*(key.name for key in labelled)))]


def _band(column: ColumnElement[Any], starts: Mapping[str, Any]) -> ColumnElement[str]:
    return case(*((column >= start, name) for name, start in reversed(list(starts.items()))))


def predictions(connection: Connection, arm: str, version: str, since: date) -> list[dict[str, Any]]:
    """Each risk with its outcome, in an order that does not change."""
    query = (
        select(_outcome.risk, _IS_CASE.label("outcome"))
        .where(_outcome.arm == arm, _outcome.model_sha256 == version, _outcome.drawn_on >= since)
        .order_by(*outcomes.primary_key)
    )
    return list(map(dict, connection.execute(query).mappings()))


def recent_predictors(connection: Connection) -> list[tuple[dict[str, Value], list[str]]]:
    """The predictors and the skipped sources of each patient among the latest calls.

    Older ones would hide a feed that has just broken.
    """
    query = select(_row.ehr, _row.patient, _row.explanation).where(_row.explanation != UNEXPLAINED)
    rows = connection.execute(query.order_by(_row.at.desc()).limit(RECENT_CALLS)).all()
    latest = {(ehr, patient): explanation for ehr, patient, explanation in reversed(rows)}
    return [
        ({name: each["value"] for name, each in own["predictors"].items()}, own.get("skipped", []))
        for own in map(msgspec.json.decode, latest.values())
    ]
