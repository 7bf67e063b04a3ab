"""Calls to one service: valid ones, unusual ones and wrong ones."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from glycue.conformance.authentication import stop_if_token_is_needed
from glycue.conformance.cards import check_response, check_uuids
from glycue.conformance.client import Client
from glycue.conformance.discovery import Service, listing
from glycue.conformance.report import Report
from glycue.conformance.requests import NewRequest
from glycue.conformance.shapes import Json, is_text

_FAST_SECONDS = 0.5
_FAILED_SEARCH = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}


class Calls(NamedTuple):
    cards: list[Json]
    working: NewRequest | None
    """A request that the service handled."""


def check_calls(report: Report, client: Client, service: Service, requests: list[NewRequest]) -> Calls:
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


def _check_unusual_calls(report: Report, client: Client, service: Service, new_request: NewRequest) -> None:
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


def _check_wrong_calls(report: Report, client: Client, service: Service, new_request: NewRequest) -> None:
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
