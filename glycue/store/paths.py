"""How far patients got, from being seen to being referred, and the cards on the way.

Each assessment keeps the day of the latest order, test, diagnosis and referral on its chart. A step was taken if the
chart now shows a later one than it did when the patient was first due.
"""

from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import CTE, ColumnElement, Connection, FromClause, and_, case, func, or_, select

from glycue.screening.assessment import Priority
from glycue.screening.quiet import ACCEPTED
from glycue.store.records import CARDS, LISTED, SHOWN, Arm, Awaits
from glycue.store.schema import STEPS, assessments

_row = assessments.c
_PATIENT = _row.ehr, _row.patient, _row.mode


class Cards(NamedTuple):
    """How many cards were alike in these ways."""

    arm: str
    awaits: str
    priority: str
    answer: str | None
    cards: int


class Progress(NamedTuple):
    """How many patients got equally far."""

    arm: str
    rank: int | None
    """Of the highest priority at which they had a card, or a place on a worklist."""
    ordered: bool
    tested: bool
    found: bool
    diagnosed: bool
    referred: bool
    patients: int


def seen(connection: Connection, since: date) -> dict[str, int]:
    """By arm, the patients who were assessed."""
    patients = select(_row.mode).where(_row.day >= since).group_by(*_PATIENT).subquery().c
    return dict(connection.execute(select(patients.mode, func.count()).group_by(patients.mode)).all())


def cards(connection: Connection, since: date) -> list[Cards]:
    """The cards, silent ones too. One that comes again on the same day counts once, and as accepted if it ever was."""
    answer = func.coalesce(func.max(case((_row.answer == ACCEPTED, _row.answer))), func.max(_row.answer))
    each = (
        select(_row.mode, _row.awaits, _row.priority, answer.label("answer"))
        .where(_row.display.in_(CARDS), _row.day >= since)
        .group_by(*_PATIENT, _row.day, _row.awaits, _row.priority)
        .subquery()
    )
    return list(map(Cards._make, connection.execute(select(*each.c, func.count()).group_by(*each.c))))


def progress(connection: Connection, awaits: Awaits, since: date) -> list[Progress]:
    """What became of the patients who awaited a test, or the follow-up of a result."""
    starts, later = _starts(awaits, since), assessments.alias()
    start, chart = starts.c, later.c

    def is_new(step: str) -> ColumnElement[bool]:
        # Where the first chart could not show it, only its date can tell.
        return case((start[step].is_(None), chart[step] >= start.day), else_=chart[step] > start[step])

    def is_drawn_since(step: str) -> ColumnElement[bool]:
        # A result of the same day is new only if the first chart lacked it.
        return case((start.tested_on >= start.day, chart[step] > start.tested_on), else_=chart[step] >= start.day)

    def ever(shows: ColumnElement[bool]) -> ColumnElement[bool]:
        return func.count().filter(shows) > 0

    def still(shows: ColumnElement[bool]) -> ColumnElement[bool]:
        """Whether no newer chart lacks it. One that could not be read is neither, and a run may be of a past day."""
        last_day, last_call = func.max(chart.day), func.max(chart.at)
        return or_(
            last_call.filter(shows) == last_call.filter(shows.is_not(None)),
            last_day.filter(shows) > last_day.filter(~shows),
        )

    # An order was placed even if the EHR has stopped listing it. A result or a diagnosis can be taken back.
    steps = {
        "ordered": ever(or_(start.accepted == 1, is_new("ordered_on"))),
        "tested": still(is_drawn_since("tested_on")),
        "found": still(is_drawn_since("found_on")),
        "diagnosed": still(is_new("diagnosed_on")),
        "referred": ever(is_new("referred_on")),
    }
    each = (
        select(start.mode, start.rank, *(case((taken, 1), else_=0).label(name) for name, taken in steps.items()))
        .join_from(starts, later, _is_of(later, start))
        .where(chart.day >= start.day, or_(start.carded.is_(None), chart.at <= start.carded))
        .group_by(start.ehr, start.patient, start.mode, start.rank)
        .subquery()
    ).c
    return list(map(Progress._make, connection.execute(select(*each, func.count()).group_by(*each))))


def _starts(awaits: Awaits, since: date) -> CTE:
    """For each patient and arm, the first day of waiting and what the chart showed then."""
    rank = case({priority.value: priority.rank for priority in Priority}, value=_row.priority)
    first = (
        select(
            *_PATIENT,
            *(func.min(_row[name]).label(name) for name in ("day", "at", *STEPS)),
            func.min(case((_row.display.in_([*CARDS, LISTED]), rank))).label("rank"),
            func.max(case((_row.answer == ACCEPTED, 1), else_=0)).label("accepted"),
        )
        .where(_row.awaits == awaits.value, _row.day >= since)
        .group_by(*_PATIENT)
        .subquery()
    )
    # What follows a real card is not the doing of usual care, nor of a worklist.
    card = assessments.alias()
    carded = select(func.min(card.c.at)).where(_is_of(card, first.c), card.c.display == SHOWN, card.c.at > first.c.at)
    starts = select(first, case((first.c.mode != Arm.LIVE.value, carded.scalar_subquery())).label("carded"))
    # Or the subquery would run again for every row that is joined to it.
    return starts.cte().prefix_with("MATERIALIZED")


def _is_of(rows: FromClause, patient: Any) -> ColumnElement[bool]:
    return and_(rows.c.ehr == patient.ehr, rows.c.patient == patient.patient)
