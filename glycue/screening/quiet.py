"""Whether a card is held back. This comes after the decision, and changes only what is shown."""

from collections.abc import Mapping, Sequence
from datetime import date
from enum import StrEnum
from math import inf
from typing import NamedTuple

from glycue.screening.assessment import Advice, Assessment, Priority, Topic

ACCEPTED, OTHER, _KNOWN, _DATA_WRONG = "accepted", "other", "known-diabetes", "data-wrong"
QUIET_DAYS = {
    ACCEPTED: 30,
    "patient-declined": 180,
    "tested-elsewhere": 365,
    "in-a-program": 365,
    _KNOWN: 365,
    "not-appropriate": 365,
    "later": 14,
    _DATA_WRONG: 90,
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
    """An earlier card about this patient. One from an older store has no topic."""

    day: date
    alarm: str | None
    """Of a warning, what it was about."""
    answer: str | None
    answered_on: date | None
    topic: str | None = None
    offers: str | None = None
    accepted: str | None = None
    """Of its offers, which are separated by spaces."""


class Prompt(NamedTuple):
    """What a card would ask now, in the terms in which `Shown` is stored."""

    alarm: str | None
    priority: str
    topic: str
    offers: str

    @classmethod
    def of(cls, advice: Advice, alarm: str | None) -> Prompt:
        return cls(alarm, advice.priority.value, advice.topic.value, " ".join(advice.offers))

    def shares_topic(self, card: Shown) -> bool:
        """Whether both are about prediabetes, or neither is. Each side has its own quiet periods."""
        return (self.topic == Topic.PREDIABETES) == (card.topic == Topic.PREDIABETES)

    def is_answered_by(self, card: Shown) -> bool:
        if self.alarm:
            return self.alarm == card.alarm and (self.topic, card.topic) != (Topic.DIAGNOSE, Topic.CONFIRM)
        if not self.shares_topic(card):
            return card.answer == _KNOWN
        # To accept the diagnosis is no answer about the referral.
        is_taken = self.offers == card.offers or set(self.offers.split()) <= set((card.accepted or "").split())
        return self.topic != Topic.PREDIABETES or card.answer != ACCEPTED or is_taken


def was_answered(prompt: Prompt, today: date, history: Sequence[Shown], quiet_days: Mapping[str, int]) -> bool:
    """Whether an answer still holds. For a warning it must be to one about the same result."""
    longest = 1 if prompt.priority == Priority.URGENT else inf
    return any(
        0 <= (today - card.answered_on).days < min(longest, quiet_days.get(card.answer or OTHER, quiet_days[OTHER]))
        for card in history
        if card.answered_on and prompt.is_answered_by(card)
    )


def why_quiet(assessment: Assessment, history: Sequence[Shown], quiet_days: Mapping[str, int]) -> Quiet | None:
    if not assessment.advice:
        return None
    today, prompt = assessment.as_of, Prompt.of(assessment.advice, assessment.alarm)
    if prompt.topic == Topic.PREDIABETES and (result := assessment.advice.result):
        # To say that one result was wrong is to say nothing about the next.
        history = [card for card in history if card.answer != _DATA_WRONG or card.day >= result.when.day]
    if was_answered(prompt, today, history, quiet_days):
        return Quiet.ANSWERED
    alike = list(filter(prompt.shares_topic, history))
    since = max((card.answered_on for card in alike if card.answered_on), default=date.min)
    ignored = sorted({card.day for card in alike if not card.alarm and since < card.day <= today})
    rests = ignored and len(ignored) % _DAYS_SHOWN == 0 and 0 < (today - ignored[-1]).days <= _DAYS_OF_REST
    return Quiet.RESTING if rests and not prompt.alarm else None
