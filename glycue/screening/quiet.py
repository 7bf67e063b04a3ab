"""Whether a card is held back. This comes after the decision, and changes only what is shown."""

from collections.abc import Mapping, Sequence
from datetime import date
from enum import StrEnum
from math import inf
from typing import NamedTuple

from glycue.screening.assessment import Assessment, Priority

ACCEPTED, OTHER = "accepted", "other"
QUIET_DAYS = {
    ACCEPTED: 30,
    "patient-declined": 180,
    "tested-elsewhere": 365,
    "known-diabetes": 365,
    "not-appropriate": 365,
    "later": 14,
    "data-wrong": 90,
    OTHER: 30,
}
"""By the answer to a card: accepted, or the reason for overriding it."""
_DAYS_SHOWN, _DAYS_OF_REST = 3, 30


class Quiet(StrEnum):
    """Why a card is held back."""

    SILENT_MODE = "silent-mode"
    ACUTE_CARE = "acute-care"
    ANSWERED = "answered"
    RESTING = "resting"


class Shown(NamedTuple):
    """An earlier card about this patient."""

    day: date
    alarm: str | None
    """Of a warning, what it was about."""
    answer: str | None
    answered_on: date | None


def was_answered(
    alarm: str | None, priority: str | None, today: date, history: Sequence[Shown], quiet_days: Mapping[str, int]
) -> bool:
    """Whether an answer still holds. For a warning it must be to one about the same result, which is its `alarm`."""
    longest = 1 if priority == Priority.URGENT else inf
    return any(
        0 <= (today - card.answered_on).days < min(longest, quiet_days.get(card.answer or OTHER, quiet_days[OTHER]))
        for card in history
        if card.answered_on and alarm in (None, card.alarm)
    )


def why_quiet(assessment: Assessment, history: Sequence[Shown], quiet_days: Mapping[str, int]) -> Quiet | None:
    today = assessment.as_of
    priority = assessment.advice.priority if assessment.advice else None
    if was_answered(assessment.alarm, priority, today, history, quiet_days):
        return Quiet.ANSWERED
    since = max((card.answered_on for card in history if card.answered_on), default=date.min)
    ignored = sorted({card.day for card in history if not card.alarm and since < card.day <= today})
    rests = ignored and len(ignored) % _DAYS_SHOWN == 0 and 0 < (today - ignored[-1]).days <= _DAYS_OF_REST
    return Quiet.RESTING if rests and not assessment.alarm else None
