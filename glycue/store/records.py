"""Each assessment as it is kept, and the answer to its card."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from importlib.metadata import version
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from sqlalchemy import Connection, Date, DateTime, Select, Text, bindparam, case, delete, func, or_, select

from glycue.chart.dates import When
from glycue.screening.assessment import Assessment, Decision, LabTest, Topic
from glycue.screening.quiet import OTHER, Prompt, Quiet, Shown
from glycue.store.database import Database
from glycue.store.engines import DIALECTS, is_sqlite
from glycue.store.schema import assessments

SHOWN, NO_CARD, LISTED = "shown", "no-card", "listed"
"""In `display`; the last is a place on a worklist. Any other value is why a card was held back."""
CARDS = SHOWN, Quiet.SILENT_MODE.value
"""The `display` of a card that was shown, or that only silent mode held back."""
NEVER, SOME_DAY = date.min, date.min + timedelta(1)
"""The day of a step of care that is not on the chart, and of one that is there with no date."""
UNEXPLAINED = "{}"
"""The `explanation` from a population run, whose own files have it."""
_PURGED_AT_ONCE, _PAUSE = 2000, 0.1
_MAY_BE_TESTED = {Decision.CONFIRM, Decision.RECOMMEND, Decision.NO_MODEL, Decision.BELOW_THRESHOLD}
_GLYCUE = version("glycue")
_row = assessments.c


class Arm(StrEnum):
    """How an assessment reached a clinician. Who gets tested differs by arm, so their outcomes are never added up."""

    LIVE = "live"
    SILENT = "silent"
    POPULATION = "population"


class Awaits(StrEnum):
    """What a patient with advice is waiting for."""

    TEST = "test"
    FOLLOW_UP = "follow-up"

    @classmethod
    def of(cls, topic: Topic) -> Awaits:
        return cls.TEST if topic in {Topic.SCREEN, Topic.CONFIRM} else cls.FOLLOW_UP


class Occasion(NamedTuple):
    caller: str
    hook: str
    arm: Arm
    is_now: bool
    """Not as of a given day."""


class PatientKey(NamedTuple):
    ehr: str
    patient: str


class CardAnswer(NamedTuple):
    card: str
    answer: str
    at: datetime
    offers: tuple[str, ...] = ()
    """Those that were accepted."""


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def latest_believable() -> datetime:
    """The latest time that an answer can bear. A day allows for an EHR that has its time zone wrong."""
    return now() + timedelta(1)


def row_for(assessment: Assessment, key: PatientKey, occasion: Occasion, model_sha256: str | None) -> dict[str, Any]:
    """The row of an assessment, all but its `display`."""
    return facts(assessment, key, occasion, model_sha256) | {
        "uuid": assessment.cards[0]["uuid"] if assessment.cards else str(uuid4()),
        "explanation": msgspec.json.encode(_explanation(assessment)).decode(),
    }


def awaits_outcome(assessment: Assessment) -> bool:
    return assessment.decision in _MAY_BE_TESTED and assessment.test is LabTest.HBA1C


def facts(assessment: Assessment, key: PatientKey, occasion: Occasion, model_sha256: str | None) -> dict[str, Any]:
    known, advice = assessment.predictors, assessment.advice
    return {
        "at": (at := now()),
        "day": assessment.as_of,
        "caller": occasion.caller,
        **key._asdict(),
        "hook": occasion.hook,
        "decision": assessment.decision.value,
        "model": assessment.estimate.model.id if assessment.estimate else None,
        "model_sha256": model_sha256,
        "risk": assessment.risk,
        "glycue": _GLYCUE,
        **(Prompt.of(advice, assessment.alarm)._asdict() if advice else dict.fromkeys(Prompt._fields)),
        "arm": occasion.arm.value if awaits_outcome(assessment) else None,
        "mode": occasion.arm.value,
        "awaits": Awaits.of(advice.topic).value if advice else None,
        **_steps_of_care(assessment),
        "read_at": at if occasion.is_now else None,
        "last_hba1c": assessment.last_hba1c,
        **{name: known[name].value if name in known else None for name in ("age", "sex", "race")},
    }


def _steps_of_care(assessment: Assessment) -> dict[str, date | None]:
    """The day of the latest of each step on the chart, or None where its source could not be read."""

    def day(when: When | None, *sources: str) -> date | None:
        if assessment.unread.keys() & {"patient", *sources}:
            return None
        return max(when.day, SOME_DAY) if when else NEVER

    steps, results = assessment.on_record, "hba1c" if assessment.test is LabTest.HBA1C else "glucose"
    return {
        "ordered_on": day(steps.ordered, "orders"),
        "tested_on": day(steps.tested, results, "conditions"),
        "found_on": day(steps.found, results, "conditions"),
        "diagnosed_on": day(steps.diagnosed, "conditions"),
        "referred_on": day(steps.referred, "orders"),
    }


def _explanation(assessment: Assessment) -> dict[str, Any]:
    """What is kept of an assessment: no free text from the record, where anyone's name might be."""
    found = replace(assessment, grounds=[], ignored=[]).to_dict()
    found["reasons"] = [reason.without_record_text() for reason in assessment.grounds]
    found["summary"] = cards[0]["summary"] if (cards := found.pop("cards")) else None
    if assessment.skipped:
        found["skipped"] = sorted(assessment.skipped)
    return found | {"ignored": [ignored.source for ignored in assessment.ignored]}


_INSERT = {
    name: each.insert(assessments).on_conflict_do_nothing().returning(_row.uuid) for name, each in DIALECTS.items()
}
_SAME_CARD = "ehr", "patient", "person", "day", "alarm", "topic", "display"
_SHOWN = [_row[name] for name in Shown._fields]
_HISTORY = select(_row.person, *_SHOWN).where(
    _row.ehr == bindparam("ehr"), _row.patient == bindparam("patient"), _row.in_history
)
_REAL_HISTORY = _HISTORY.where(_row.display == SHOWN)
_said, _when = bindparam("said", type_=Text), bindparam("when", type_=DateTime)
# Whichever came first, and "accepted" before any reason.
_WINS_A_TIE = (_row.answered_at == _when) & (_row.answer > _said)
# An earlier Glycue believed any date.
_IS_MISDATED = _row.answered_at > bindparam("latest", type_=DateTime)
_ANSWER = (
    assessments.update()
    .where(
        _row.uuid == bindparam("card"),
        or_(_row.answered_at.is_(None), _row.answered_at < _when, _WINS_A_TIE, _IS_MISDATED),
    )
    .values(
        in_history=True,
        answer=_said,
        answered_at=_when,
        # The same answer again starts no new period of quiet.
        answered_on=case((_row.answer == _said, _row.answered_on), else_=bindparam("today", type_=Date)),
    )
)
_so_far, _offer = func.coalesce(_row.accepted, ""), bindparam("offer", type_=Text)
_ACCEPT = (
    assessments.update()
    .where(_row.uuid == bindparam("card"), ~_so_far.contains(_offer))
    .values(accepted=_so_far + _offer)
)


def is_new_to(earlier: Sequence[Shown], row: Mapping[str, Any]) -> bool:
    """Whether a row's card is the first of its kind on its day, and so belongs in the history."""
    this = row["day"], row["alarm"], row["topic"]
    return row["display"] in CARDS and all((card.day, card.alarm, card.topic) != this for card in earlier)


def add_calls(connection: Connection, rows: Sequence[dict[str, Any]]) -> set[str]:
    """Adds the rows of hook calls that are not yet there, and returns their uuids."""
    # Each call took its card for the day's first if the first was still waiting to be recorded.
    if firsts := [row for row in rows if row["in_history"]]:
        near = (_row[name].in_({row[name] for row in firsts}) for name in ("ehr", "patient", "in_history", "day"))
        seen = set(map(tuple, connection.execute(select(*(_row[name] for name in _SAME_CARD)).where(*near))))
        for row in firsts:
            card = tuple(row[name] for name in _SAME_CARD)
            row["in_history"] = card not in seen
            seen.add(card)
    return add_unless_there(connection, rows)


def add_unless_there(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> set[str]:
    return set(connection.scalars(_INSERT[connection.dialect.name], rows)) if rows else set()


def history_query(*, with_silent: bool) -> Select[Any]:
    """For a `PatientKey`, the rows for `cards_in`. `with_silent` adds the cards of silent mode."""
    return _HISTORY if with_silent else _REAL_HISTORY


def cards_in(rows: Iterable[Sequence[Any]], person: str | None = None) -> list[Shown]:
    """A patient's earlier cards, but for any about another `person`."""
    return [Shown(*card) for whose, *card in rows if not (person and whose) or whose == person]


def history(connection: Connection, key: PatientKey) -> list[Shown]:
    return cards_in(connection.execute(_REAL_HISTORY, key._asdict()))


def answered_in(connection: Connection, ehr: str) -> dict[str, list[Shown]] | None:
    """The answered cards of an EHR, by patient. None if that EHR has never called."""
    if not connection.scalar(select(_row.uuid).where(_row.ehr == ehr).limit(1)):
        return None
    found: dict[str, list[Shown]] = {}
    for patient, *card in connection.execute(
        select(_row.patient, *_SHOWN).where(_row.ehr == ehr, _row.answer.is_not(None))
    ):
        found.setdefault(patient, []).append(Shown(*card))
    return found


def answer(connection: Connection, answers: Sequence[CardAnswer], caller: str, today: date) -> list[CardAnswer]:
    """Stores and returns the answers to cards shown to this caller. A card keeps the latest by the EHR's clock."""
    theirs = _row.uuid.in_({each.card for each in answers}), _row.caller == caller, _row.display == SHOWN
    cards = set(connection.scalars(select(_row.uuid).where(*theirs)))
    # In one order, so that two batches cannot deadlock.
    if known := sorted(each for each in answers if each.card in cards):
        clock = {"today": today, "latest": latest_believable()}
        connection.execute(_ANSWER, [{"card": card, "said": said, "when": at} | clock for card, said, at, _ in known])
    if taken := [{"card": each.card, "offer": f" {offer}"} for each in known for offer in each.offers]:
        connection.execute(_ACCEPT, taken)
    return known


def find(connection: Connection, uuid: str) -> dict[str, Any] | None:
    if not (row := connection.execute(select(assessments).where(_row.uuid == uuid)).mappings().first()):
        return None
    found = {name: value for name, value in row.items() if name not in {"in_history", "person"}}
    return {**msgspec.json.decode(found.pop("explanation")), **found}


def purge(database: Database, older_than: timedelta, quiet_days: Mapping[str, int], today: date) -> int:
    """Deletes old assessments, but for those whose answer still holds, and returns how many.

    It takes a few at a time, so that the service is not locked out.
    """
    ended = {answer: today - timedelta(min(days, today.toordinal() - 1)) for answer, days in quiet_days.items()}
    is_over = or_(_row.answered_on.is_(None), _row.answered_on <= case(ended, value=_row.answer, else_=ended[OTHER]))
    old = select(_row.uuid).where(_row.at < now() - older_than, is_over).limit(_PURGED_AT_ONCE)
    deletion, total = delete(assessments).where(_row.uuid.in_(old)), 0
    while count := database.transact(lambda connection: connection.execute(deletion).rowcount):
        total += count
        time.sleep(_PAUSE)
    if is_sqlite(database.url):
        # Its journal would keep the old pages.
        database.transact(lambda connection: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all())
    return total
