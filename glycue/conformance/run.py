"""All the checks, in order."""

from collections.abc import Sequence
from datetime import date
from urllib.parse import urlsplit

from glycue.conformance.calls import check_calls, check_feedback
from glycue.conformance.client import Client, Endpoint
from glycue.conformance.discovery import ListedService, check_discovery, listing
from glycue.conformance.report import Report
from glycue.conformance.requests import made_up_requests, own_requests
from glycue.conformance.security import check_authentication, check_cors, stop_if_token_is_needed
from glycue.conformance.shapes import Json, is_text
from glycue.ehr.addresses import is_loopback
from glycue.errors import InputError


def run_checks(
    client: Client,
    *,
    service_ids: Sequence[str] = (),
    requests: Sequence[Json] = (),
    origin: str | None = None,
    strict: bool = False,
) -> Report:
    report = Report(strict=strict, secrets=_access_tokens(requests))
    address = urlsplit(client.url)
    report.expect("JSON-1", address.scheme == "https" or is_loopback(address.hostname or ""), "it is plain HTTP")
    if not (discovery := _discover(report, client)):
        report.skip_the_rest("discovery failed")
        return report
    services = check_discovery(report, discovery, service_ids)
    _refuse_what_is_not_listed(services, service_ids, requests)

    endpoints = {"": Endpoint("discovery", "", lambda: None)}
    for service in services:
        for endpoint in _check_service(report.about(str(service)), client, service, requests):
            endpoints.setdefault(endpoint.path, endpoint)
    for endpoint in endpoints.values():
        if client.signer:
            check_authentication(report.about(endpoint.name), client, client.signer, endpoint)
        if origin:
            check_cors(report.about(endpoint.name), client, origin, endpoint)
    if not client.signer:
        report.skip(("JWT-", "FB-6"), "no --key was given")
    if not origin:
        report.skip("CORS-", "no --origin was given")
    return report


def _discover(report: Report, client: Client) -> Json | None:
    answer = client.call("")
    stop_if_token_is_needed(client, answer)
    if answer.status == 401:
        raise InputError(
            "The service refused the token. It must have the public key, trust the issuer, and know itself as "
            f"{client.audience}; if it goes by another address, give --audience-base."
        )
    return listing(report.about("discovery"), "DISC-1", answer, "services")


def _check_service(report: Report, client: Client, service: ListedService, requests: Sequence[Json]) -> list[Endpoint]:
    """Checks one service, and returns its endpoints that work."""
    own = own_requests(service.hook, requests)
    if not (to_send := own or made_up_requests(service.hook, service.templates, date.today())):
        report.skip("REQ-1", "there is no built-in request for this hook; give one with --request")
        return []
    cards, working = check_calls(report, client, service, to_send)
    if not working:
        return []
    endpoints = [Endpoint(service.id, service.path, working)]
    if own:
        report.skip("FB-", "feedback could dismiss a real patient's card, so none is sent for a --request")
    elif feedback := check_feedback(report, client, service, cards):
        endpoints.append(feedback)
    return endpoints


def _refuse_what_is_not_listed(
    services: list[ListedService], service_ids: Sequence[str], requests: Sequence[Json]
) -> None:
    if unknown := set(service_ids) - {service.id for service in services}:
        raise InputError(f"Discovery lists no usable service with the id {min(unknown)!r}.")
    if unknown := {request["hook"] for request in requests} - {service.hook for service in services}:
        raise InputError(f"A request is for the hook {min(unknown)!r}, which no service to be checked has.")


def _access_tokens(requests: Sequence[Json]) -> list[str]:
    grants = (request.get("fhirAuthorization") for request in requests)
    return [grant["access_token"] for grant in grants if isinstance(grant, dict) and is_text(grant.get("access_token"))]
