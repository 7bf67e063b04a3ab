"""Feedback on the cards that came back. A service need not offer it, and no answer to it is specified."""

from collections.abc import Iterator
from datetime import UTC, datetime

from glycue.conformance.client import Client, Endpoint
from glycue.conformance.discovery import Service
from glycue.conformance.report import Report
from glycue.conformance.shapes import Json, is_text, objects

_NOT_OFFERED = (404, 405, 501)


def check_feedback(report: Report, client: Client, service: Service, cards: list[Json]) -> Endpoint | None:
    """Gives the endpoint, if it works."""
    if not (cards := [card for card in cards if is_text(card.get("uuid"))]):
        return None
    path = f"{service.path}/feedback"
    endpoint = Endpoint(f"{service.id}/feedback", path, lambda: {"feedback": [_item(cards[0], "overridden")]})
    answer = client.call(path, endpoint.new_body())
    if answer.status in _NOT_OFFERED:
        report.skip("FB-", f"feedback is not offered ({answer})")
        return None
    if not report.expect("FB-2", answer.succeeded, str(answer)):
        report.skip(("FB-3", "FB-4", "FB-5", "FB-6"), "the plainest feedback was not taken")
        return None
    for check, items in _richer_feedback(report, cards):
        answer = client.call(path, {"feedback": items})
        report.expect(check, answer.succeeded, str(answer))
    return endpoint


def _richer_feedback(report: Report, cards: list[Json]) -> Iterator[tuple[str, list[Json]]]:
    offers = [
        _item(card, "accepted") | {"acceptedSuggestions": [{"id": suggestion["uuid"]}]}
        for card in cards
        for suggestion in objects(report, "CARD-7", card, "suggestions")
        if is_text(suggestion.get("uuid"))
    ]
    if offers:
        yield "FB-3", offers[-1:]
    reason: Json = {"userComment": "Sent by a conformance check."}
    if offered := objects(report, "CARD-10", cards[0], "overrideReasons"):
        reason["reason"] = {key: offered[0][key] for key in ("system", "code") if is_text(offered[0].get(key))}
    yield "FB-4", [_item(cards[0], "overridden") | {"overrideReason": reason}]
    yield "FB-5", [_item(card, "overridden") for card in (cards[0], cards[-1])]


def _item(card: Json, outcome: str) -> Json:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"card": card["uuid"], "outcome": outcome, "outcomeTimestamp": now}
