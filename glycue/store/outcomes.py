"""An HbA1c as the outcome of the assessment that came before it.

On the same day, the times decide which came first. Without both times, a result counts if the assessment did not
see it. The outcome's arm is that of a card shown in the window, or else of a place on a worklist, or else the
assessment's own. A correction replaces the value only if it has the same day, and a result that merely vanishes
from the chart stays.
"""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    Connection,
    Date,
    DateTime,
    Double,
    Executable,
    Subquery,
    Text,
    bindparam,
    case,
    delete,
    exists,
    false,
    func,
    select,
    true,
    union_all,
)

from glycue.screening.assessment import Assessment
from glycue.store.engines import DIALECTS
from glycue.store.records import LISTED, SHOWN, PatientKey
from glycue.store.schema import assessments, outcomes

WINDOW = timedelta(180)
"""The longest time from an assessment to its outcome."""
_RECENT = timedelta(730)
"""A result may first be seen at next year's visit."""
_MOST_TESTS = 12
_COPIED = ("ehr", "patient", "model_sha256", "risk", "age", "sex", "race")
_row, _outcome = assessments.c, outcomes.c


class Draw(NamedTuple):
    drawn_on: date
    drawn_at: datetime | None
    hba1c: float
    range: str
    earliest: date
    """The first day of its window."""
    previous: date
    """The day of the HbA1c before it."""


_TYPES: dict[str, Any] = dict(zip(Draw._fields, (Date(), DateTime(), Double(), Text(), Date(), Date()), strict=True))


def recent_draws(assessment: Assessment) -> list[Draw]:
    """A draw for each day with an HbA1c that may be the outcome of an earlier assessment."""
    draws, previous = [], date.min
    for result in assessment.trusted_hba1c:
        when, day = result.when, result.when.day
        if day > previous and assessment.as_of - day <= _RECENT and result.range and not when.is_partial:
            # A bare date is read as midnight in UTC.
            at = datetime.fromtimestamp(when.instant, UTC).replace(tzinfo=None) if when.instant % 86400 else None
            draws.append(Draw(day, at, result.value, result.range.name.lower(), day - WINDOW, previous))
        previous = max(day, previous)
    return draws[-_MOST_TESTS:]


def withdrawn_days(assessment: Assessment) -> list[date]:
    """The recent days whose only HbA1c is now marked as an error."""
    standing = {result.when.day for result in assessment.trusted_hba1c}
    days = {when.day for when in assessment.withdrawn_hba1c if not when.is_partial} - standing
    return sorted(day for day in days if assessment.as_of - day <= _RECENT)


def withdraw(connection: Connection, key: PatientKey, days: Sequence[date]) -> None:
    """Deletes the outcomes of these days, so that their assessments can have another."""
    if days:
        connection.execute(delete(outcomes).filter_by(**key._asdict()).where(_outcome.drawn_on.in_(days)))


def record(connection: Connection, key: PatientKey, draws: Sequence[Draw]) -> int:
    """Credits the draws to earlier assessments, in at most one statement. Returns how many were new or corrected."""
    if not draws:
        return 0
    values = {f"{name}{n}": value for n, draw in enumerate(draws) for name, value in zip(_TYPES, draw, strict=True)}
    return connection.execute(_crediting(connection.dialect.name, len(draws)), values | key._asdict()).rowcount


@cache
def _crediting(dialect: str, count: int) -> Executable:
    best = _candidates(count).c
    has_another = exists().where(_outcome.assessment == best.assessment, _outcome.drawn_on != best.drawn_on)
    chosen = select(*(best[name] for name in _outcome.keys())).where(best.place == 1, ~has_another)  # noqa: SIM118
    insert = DIALECTS[dialect].insert(outcomes).from_select(_outcome.keys(), chosen.order_by(best.drawn_on))
    new = insert.excluded
    upsert: Executable = insert.on_conflict_do_update(
        index_elements=outcomes.primary_key,
        set_={"hba1c": new.hba1c, "range": new.range},
        where=(_outcome.hba1c != new.hba1c) | (_outcome.range != new.range),
    )
    return upsert.execution_options(preserve_rowcount=True)


def _candidates(count: int) -> Subquery:
    """For each draw, the assessments to which it is the next HbA1c. The latest with a risk has place 1."""
    rows = (
        select(*(bindparam(f"{name}{n}", type_=kind).label(name) for name, kind in _TYPES.items()))
        for n in range(count)
    )
    draw = union_all(*rows).subquery().c
    latest = _row.day.desc(), _row.at.desc(), _row.uuid
    # A card, or else a worklist, led to the test even if the chart was assessed again in between.
    prompt = case({SHOWN: 0, LISTED: 1}, value=_row.display, else_=2)
    by_prompt: dict[str, Any] = {"partition_by": draw.drawn_on, "order_by": (prompt, *latest)}
    by_risk: dict[str, Any] = by_prompt | {"order_by": (_row.risk.is_(None), *latest)}
    return (
        select(
            *(_row[name] for name in _COPIED),
            *(draw[name] for name in ("drawn_on", "hba1c", "range")),
            _row.uuid.label("assessment"),
            *(func.first_value(_row[name]).over(**by_prompt).label(name) for name in ("arm", "display")),
            func.row_number().over(**by_risk).label("place"),
        )
        .where(
            _row.ehr == bindparam("ehr"),
            _row.patient == bindparam("patient"),
            # Always so, but it lets the index go on to the day.
            _row.in_history.in_([true(), false()]),
            _row.day >= draw.earliest,
            _row.arm.is_not(None),
            _row.last_hba1c < draw.drawn_on,
            func.coalesce(_row.read_at < draw.drawn_at, _row.day <= draw.drawn_on),
            (_row.day > draw.previous) | (_row.last_hba1c >= draw.previous),
        )
        .subquery()
    )


def following(connection: Connection, uuid: str) -> dict[str, Any] | None:
    """The first outcome after this assessment. It may be credited to another of the same patient."""
    same_patient = (_outcome.ehr == _row.ehr) & (_outcome.patient == _row.patient)
    later = (_outcome.drawn_on >= _row.day) & (_outcome.drawn_on > _row.last_hba1c)
    first = (
        select(_outcome.drawn_on, _outcome.hba1c, _outcome.range, _outcome.assessment)
        .join_from(assessments, outcomes, same_patient & (later | (_outcome.assessment == uuid)))
        .where(_row.uuid == uuid)
        .order_by(_outcome.drawn_on)
    )
    found = connection.execute(first).mappings().first()
    return dict(found) if found else None
