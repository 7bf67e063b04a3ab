"""Whether a client in a browser could call an endpoint."""

import re

from glycue.conformance.client import Answer, Client, Endpoint
from glycue.conformance.report import Report
from glycue.errors import InputError

_UNKNOWN_ORIGIN = "https://elsewhere.invalid"


def as_origin(text: str) -> str:
    if not re.fullmatch(r"https?://[A-Za-z0-9.:\[\]_-]+/?", text):
        raise InputError("An origin is a scheme and a host with no path, such as https://ehr.example.org.")
    return text.rstrip("/")


def check_cors(report: Report, client: Client, origin: str, endpoint: Endpoint) -> None:
    answer = _preflight(client, origin, endpoint)
    if report.expect("CORS-2.preflight", answer.succeeded and _allows(answer, origin), _not_allowed(answer)):
        allowed = {name.lower() for name in answer.headers.get_list("Access-Control-Allow-Headers", split_commas=True)}
        # To a browser, the wildcard stands for every header but Authorization.
        missing = {"authorization", "*" if "*" in allowed else "content-type"} - allowed
        report.expect("CORS-2.preflight", not missing, f"it does not allow {' or '.join(sorted(missing))}")

    headers = {"Origin": origin}
    answers = [client.call(endpoint.path, endpoint.new_body(), headers)]
    if client.signer:
        answers.append(client.send(endpoint.path, endpoint.new_body(), None, headers))
    if endpoint.path:
        answers.append(client.call(endpoint.path, {}, headers))
    for answer in answers:
        report.expect("CORS-2.answers", _allows(answer, origin), _not_allowed(answer))

    answer = _preflight(client, _UNKNOWN_ORIGIN, endpoint)
    refused = answer.status and not _allows(answer, _UNKNOWN_ORIGIN)
    report.expect("CORS-2.others", refused, answer.failure or f"it allows {_UNKNOWN_ORIGIN}")


def _preflight(client: Client, origin: str, endpoint: Endpoint) -> Answer:
    headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST" if endpoint.path else "GET",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    return client.exchange("OPTIONS", endpoint.path, headers)


def _allows(answer: Answer, origin: str) -> bool:
    return answer.headers.get("Access-Control-Allow-Origin") in (origin, "*")


def _not_allowed(answer: Answer) -> str:
    return answer.failure or f"{answer}, which does not allow the origin"
