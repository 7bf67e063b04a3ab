"""Which tokens an endpoint takes, and how it refuses the others."""

import re
from collections.abc import Iterator
from uuid import uuid4

from glycue.conformance.client import Answer, Client, Endpoint
from glycue.conformance.report import Report
from glycue.conformance.tokens import Signer
from glycue.errors import InputError

_REASON = re.compile(
    r"(?<![a-z])(expired?|expiry|expiration|signature|audience|issuer|replay(ed)?|algorithm|alg|aud|iss|jti|kid)(?![a-z])",
    re.IGNORECASE,
)


def stop_if_token_is_needed(client: Client, answer: Answer) -> None:
    if answer.status == 401 and not client.signer:
        raise InputError("The service demands a token. Give --key and --issuer; --new-key makes a key.")


def check_authentication(report: Report, client: Client, signer: Signer, endpoint: Endpoint) -> None:
    def send(token: str | None) -> Answer:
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
    neighbour = audience.rpartition("/")[0] if endpoint.path else f"{audience}/another-service"
    yield "JWT-7.audience", "another endpoint's token", signer.token(neighbour)
    yield "JWT-7.expiry", "an expired token", signer.expired(audience)
    yield "JWT-7.signature", "a wrong signature", signer.wrongly_signed(audience)


def _expect_refusal(report: Report, check: str, sent: str, answer: Answer) -> bool:
    if answer.failure:
        report.skip(check, f"{answer} to {sent}")
        return report.expect("JWT-9.status", False, f"{answer} to {sent}")
    if not report.expect(check, not answer.handled, f"{answer} to {sent}"):
        return False
    report.expect("JWT-9.status", answer.status == 401, f"{answer} to {sent}")
    reason = _REASON.search(f"{answer.headers.get('WWW-Authenticate')} {answer.body.decode(errors='replace')}")
    report.expect("JWT-9.reason", not reason, f'the refusal of {sent} says "{reason and reason[0]}"')
    return True
