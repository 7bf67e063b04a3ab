"""Checks of who may call an endpoint: which tokens it takes, how it refuses others, and CORS."""

import re
from collections.abc import Iterator
from uuid import uuid4

from glycue.conformance.client import Client, Endpoint, Reply, Signer
from glycue.conformance.report import Report
from glycue.errors import InputError

_REASON = re.compile(
    r"(?<![a-z])(expired?|expiry|expiration|signature|audience|issuer|replay(ed)?|algorithm|alg|aud|iss|jti|kid)(?![a-z])",
    re.IGNORECASE,
)
_UNKNOWN_ORIGIN = "https://elsewhere.invalid"


def stop_if_token_is_needed(client: Client, answer: Reply) -> None:
    if answer.status == 401 and not client.signer:
        raise InputError("The service demands a token. Give --key and --issuer; --new-key makes a key.")


def check_authentication(report: Report, client: Client, signer: Signer, endpoint: Endpoint) -> None:
    def send(token: str | None) -> Reply:
        return client.send(endpoint.path, endpoint.new_body(), token)

    # To take a bad token is no further fault in an endpoint that needs none.
    if not _expect_refusal(report, "FB-6" if endpoint.path.count("/") > 1 else "JWT-1", "no token", send(None)):
        return
    audience = client.audience + endpoint.path
    used = signer.token(audience)
    for form, token in (("text", used), ("a list", signer.token([audience]))):
        answer = send(token)
        if not report.expect("JWT-4", answer.handled, f"{answer} with aud as {form}") and token == used:
            report.skip(("JWT-3", "JWT-5", "JWT-7", "JWT-8"), "a good token was refused too")
            return
    for check, name, token in (("JWT-8", "a used token", used), *_bad_tokens(client, signer, endpoint)):
        _expect_refusal(report, check, name, send(token))


def _bad_tokens(client: Client, signer: Signer, endpoint: Endpoint) -> Iterator[tuple[str, str, str]]:
    audience = client.audience + endpoint.path
    yield "JWT-3.none", "alg none", signer.unsigned(audience)
    yield "JWT-3.hmac", "HS256", signer.symmetric(audience)
    # Not a URL, so that a service has nothing to fetch.
    yield "JWT-5", "an unknown issuer", signer.token(audience, iss=uuid4().urn)
    elsewhere = f"https://elsewhere.invalid/cds-services{endpoint.path}"
    yield "JWT-7.audience", "another host's token", signer.token(elsewhere)
    # Never a service's token for its own feedback, which is all that Epic can send there.
    neighbour = client.audience if endpoint.path else f"{audience}/another-service"
    yield "JWT-7.audience", "another endpoint's token", signer.token(neighbour)
    yield "JWT-7.expiry", "an expired token", signer.expired(audience)
    yield "JWT-7.signature", "a wrong signature", signer.wrongly_signed(audience)


def _expect_refusal(report: Report, check: str, sent: str, answer: Reply) -> bool:
    if answer.failure:
        report.skip(check, f"{answer} to {sent}")
        return report.expect("JWT-9.status", False, f"{answer} to {sent}")
    if not report.expect(check, not answer.handled, f"{answer} to {sent}"):
        return False
    report.expect("JWT-9.status", answer.status == 401, f"{answer} to {sent}")
    reason = _REASON.search(f"{answer.headers.get('WWW-Authenticate')} {answer.body.decode(errors='replace')}")
    report.expect("JWT-9.reason", not reason, f'the refusal of {sent} says "{reason and reason[0]}"')
    return True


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


def _preflight(client: Client, origin: str, endpoint: Endpoint) -> Reply:
    headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST" if endpoint.path else "GET",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    return client.exchange("OPTIONS", endpoint.path, headers)


def _allows(answer: Reply, origin: str) -> bool:
    return answer.headers.get("Access-Control-Allow-Origin") in (origin, "*")


def _not_allowed(answer: Reply) -> str:
    return answer.failure or f"{answer}, which does not allow the origin"
