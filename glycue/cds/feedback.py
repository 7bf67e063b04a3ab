"""What a client reports about cards: that one was accepted, or overridden and why."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

import msgspec
from msgspec import Meta, Raw, Struct

from glycue.cards.card import suggestion_id
from glycue.chart.code_systems import Coding, each
from glycue.errors import InputError
from glycue.fhir_mappers.decoding import UNREADABLE, without_half_characters
from glycue.screening.assessment import Offer
from glycue.screening.quiet import ACCEPTED, OTHER
from glycue.store.records import CardAnswer, latest_believable

MOST_ITEMS = 5000
MOST_BYTES = 8 * 2**20
"""Items are counted only once they are in memory, where tiny ones take thirty times their size."""
_EPIC_REASON = "com.epic.cdshooks.feedback.overrideReason.reasonCategory"
_UNDATED = datetime(1970, 1, 1)
"""The time of an answer that has none, or one in the future, so that it never takes the place of a dated answer."""


class Override(Struct):
    """Why a card was overridden. Its comment is free text about a patient, and is never read."""

    reason: Coding | None = None
    extension: Any = None

    @property
    def codes(self) -> list[str]:
        built_in_epic = self.extension.get(_EPIC_REASON) if isinstance(self.extension, dict) else None
        return [str(code) for code in (self.reason and self.reason.code, built_in_epic) if isinstance(code, str | int)]


class Accepted(Struct):
    """A suggestion that was accepted."""

    id: Any = None


class Item(Struct, rename="camel"):
    card: str
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})] | None = None
    accepted_suggestions: tuple[Accepted, ...] | Accepted | None = None
    override_reason: Override | None = None
    override_reasons: tuple[Override, ...] | Override | None = None
    """Epic's spelling."""


class _Body(Struct):
    feedback: Annotated[list[Raw], Meta(max_length=MOST_ITEMS)]


def parse_feedback(body: bytes, reasons: Collection[str]) -> tuple[list[CardAnswer], list[str]]:
    """The answers, and what is wrong with any other item. One bad item does not cost the rest."""
    if len(body) > MOST_BYTES:
        raise InputError(f"Feedback takes up to {MOST_BYTES // 2**20} MB in one call. Send it in parts.")
    try:
        items = msgspec.json.decode(without_half_characters(body), type=_Body).feedback
    except UNREADABLE:
        raise InputError(f'The body is not {{"feedback": [...]}} in JSON, with up to {MOST_ITEMS:,} items.') from None
    answers, faults = [], []
    for place, raw in enumerate(items):
        try:
            answers.append(_answer(msgspec.json.decode(raw, type=Item), reasons))
        except (*UNREADABLE, OverflowError):
            faults.append(f"feedback[{place}]")
    return answers, faults


def _answer(item: Item, reasons: Collection[str]) -> CardAnswer:
    overrides = (*each(item.override_reason), *each(item.override_reasons))
    codes = [code for override in overrides for code in override.codes]
    reason = next((code for code in codes if code in reasons and code != ACCEPTED), OTHER)
    at = item.outcome_timestamp or _UNDATED
    in_utc = at.astimezone(UTC).replace(tzinfo=None) if at.tzinfo else at
    if in_utc > latest_believable():
        in_utc = _UNDATED
    card, ids = _card(item.card), {_card(str(accepted.id)) for accepted in each(item.accepted_suggestions)}
    if item.outcome != ACCEPTED:
        return CardAnswer(card, reason, in_utc)
    return CardAnswer(
        card, ACCEPTED, in_utc, tuple(offer for offer in Offer if card and suggestion_id(card, offer) in ids)
    )


def _card(text: str) -> str:
    """A card's uuid in our own spelling. What is no UUID is no card of ours."""
    try:
        return str(UUID(text))
    except ValueError:
        return ""
