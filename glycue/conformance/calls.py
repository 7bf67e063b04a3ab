"""Checks of the calls to one service: valid, unusual and wrong ones, and feedback on its cards."""

from collections.abc import Iterator
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from glycue.conformance.cards import check_response, check_uuids
from glycue.conformance.client import Client, Endpoint
from glycue.conformance.discovery import ListedService, listing
from glycue.conformance.report import Report
from glycue.conformance.requests import NewRequest
from glycue.conformance.security import stop_if_token_is_needed
from glycue.conformance.shapes import Json, is_text, objects

_FAST_SECONDS = 0.5
_FAILED_SEARCH = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
_NOT_OFFERED = (404, 405, 501)


class Calls(NamedTuple):
    cards: list[Json]
    working: NewRequest | None
    """A request that the service handled."""


def check_calls(report: Report, client: Client, service: ListedService, requests: list[NewRequest]) -> Calls:
    cards: list[Json] = []
    seconds, working = [], None
    for new_request in requests:
        answer = client.call(service.path, new_request())
        stop_if_token_is_needed(client, answer)
        hint = " to a token that discovery did not refuse" if answer.status == 401 else ""
        if report.expect("REQ-1", answer.handled, f"{answer}{hint}"):
            working = working or new_request
        if answer.failure:
            return Calls(cards, None)
        if answer.succeeded:
            seconds.append(answer.seconds)
            if body := listing(report, "REQ-5", answer, "cards"):
                cards += check_response(report, body)
    check_uuids(report, cards)
    if seconds:
        report.expect("REQ-4", median(seconds) <= _FAST_SECONDS, f"the median call took {median(seconds):.2f} s")
    elif working:
        report.skip("REQ-5", "every call got 412; give it the data that it needs with --request")
    if working:
        _check_unusual_calls(report, client, service, working)
        _check_wrong_calls(report, client, service, working)
    return Calls(cards, working)


def _check_unusual_calls(report: Report, client: Client, service: ListedService, new_request: NewRequest) -> None:
    for check, request in _unusual(new_request, list(service.templates)):
        answer = client.call(service.path, request)
        report.expect(check, answer.handled, str(answer))
        if answer.succeeded and (body := listing(report, "REQ-5", answer, "cards")):
            check_response(report, body)


def _unusual(new_request: NewRequest, keys: list[str]) -> Iterator[tuple[str, Json]]:
    yield "JSON-5", new_request() | {"fieldOfALaterVersion": True}
    request = new_request()
    if is_text(patient := request["context"].get("patientId")):
        reference = f"Patient/{patient.removeprefix('Patient/')}"
        yield "CTX-4", request | {"context": request["context"] | {"patientId": reference}}
    if keys:
        yield "PRE-3", new_request() | {"prefetch": dict.fromkeys(keys)}
        yield "PRE-5", new_request() | {"prefetch": dict.fromkeys(keys, _FAILED_SEARCH)}
        request = new_request()
        yield "PRE-7", {key: request[key] for key in ("hook", "hookInstance", "context")}


def _check_wrong_calls(report: Report, client: Client, service: ListedService, new_request: NewRequest) -> None:
    wrong: list[tuple[str, str, Json | bytes]] = [
        ("REQ-6.id", f"/no-such-service-{uuid4().hex}", new_request()),
        ("REQ-6.hook", service.path, new_request() | {"hook": "no-such-hook"}),
        ("REQ-6.body", service.path, {"context": {"patientId": str(uuid4())}}),
        ("REQ-6.body", service.path, b'{"hook": '),
    ]
    for check, path, body in wrong:
        answer = client.call(path, body)
        report.expect(check, 400 <= answer.status < 500, str(answer))
        # A refused token is meant to get a bare answer.
        if answer.status >= 400 and answer.status != 401:
            is_outcome = (answer.json or {}).get("resourceType") == "OperationOutcome"
            report.expect("V3-3", is_outcome, f"a {answer.status} has no OperationOutcome")
            # A short id of the user's own could turn up by chance.
            if isinstance(body, dict) and is_text(sent := body["context"].get("patientId")) and len(sent) > 8:
                report.expect("REQ-6.echo", sent.encode() not in answer.body, f"a {answer.status} repeats the id")


def check_feedback(report: Report, client: Client, service: ListedService, cards: list[Json]) -> Endpoint | None:
    """Checks feedback, which is optional and has no specified answer. Returns the endpoint, if it works."""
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
