"""The OpenAPI description of the service. Its routes read raw bodies, so FastAPI cannot write one."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import FastAPI
from msgspec import UNSET, Meta, Struct, UnsetType

from glycue import hook_request
from glycue.cards.card import SelectionBehavior
from glycue.cds.feedback import MOST_ITEMS, Item
from glycue.cds.service import HOOK_PATH

Json = dict[str, Any]


# What Glycue decodes with, but for the fields that it leaves raw or checks later.
class Context(hook_request.Context):
    patient_id: Annotated[str, Meta(min_length=1, description="A FHIR id.")]
    draft_orders: Annotated[Any, Meta(description="A FHIR Bundle, which the order hooks need.")] = UNSET


class HookRequest(hook_request.HookRequest):
    hook: Annotated[str, Meta(extra_json_schema={"enum": hook_request.HOOKS})]
    context: Context
    prefetch: Annotated[Json | None, Meta(description="FHIR R4, under the keys that discovery gives.")] = None


class Feedback(Struct):
    feedback: Annotated[list[Item], Meta(max_length=MOST_ITEMS)]


class _Sent(Struct, rename="camel", forbid_unknown_fields=True):
    """The base of the shapes of what Glycue sends. That is built as plain dicts, which a test holds to them."""


class CdsService(_Sent):
    id: str
    hook: str
    title: str
    description: str
    prefetch: dict[str, str]
    usage_requirements: str


class Discovery(_Sent):
    services: list[CdsService]


class Code(_Sent):
    system: str
    code: str
    display: str


class Source(_Sent):
    label: str
    url: str
    topic: Code


class Action(_Sent):
    type: Literal["create"]
    description: str
    resource: Annotated[Json, Meta(description="A draft FHIR R4 ServiceRequest.")]


class Suggestion(_Sent):
    label: str
    uuid: str
    is_recommended: bool
    actions: list[Action]


class Link(_Sent):
    label: str
    url: str
    type: Literal["smart"]
    app_context: str


class Card(_Sent):
    uuid: str
    summary: str
    indicator: Literal["info", "warning", "critical"]
    detail: Annotated[str, Meta(description="Markdown.")]
    source: Source
    override_reasons: list[Code]
    suggestions: list[Suggestion] | UnsetType = UNSET
    selection_behavior: SelectionBehavior | UnsetType = UNSET
    links: list[Link] | UnsetType = UNSET


class Cards(_Sent):
    cards: Annotated[list[Card], Meta(max_length=1)]


class Issue(_Sent):
    severity: Literal["error"]
    code: str
    diagnostics: str


class OperationOutcome(_Sent):
    resource_type: Literal["OperationOutcome"]
    issue: list[Issue]


class Status(_Sent):
    status: Literal["ok", "ready"]


_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    400: "The body is malformed, or is too much feedback. The text says why.",
    403: "The issuer may not name that fhirServer; or no issuer is listed, and the call is not a direct, local one.",
    412: "There is no age, or a required source could not be read in full.",
    413: "The body is too long.",
    500: "A fault in Glycue.",
    503: "There are too many calls; or the database failed, or took too long.",
}
_CALL = {
    "hook": "patient-view",
    "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea",
    "context": {"userId": "Practitioner/1", "patientId": "p1"},
    "prefetch": {
        "patient": {"resourceType": "Patient", "id": "p1", "gender": "male", "birthDate": "1960-01-01"},
        "conditions": None,
        "hba1c": None,
    },
}
_ANSWER = {
    "card": "4e0a3a1e-3283-4575-ab82-028d55fe2719",
    "outcome": "overridden",
    "outcomeTimestamp": "2024-06-01T10:00:00Z",
    "overrideReason": {"reason": {"system": "urn:glycue:override-reason", "code": "later"}},
}


def describe_api(app: FastAPI, *, authenticates: bool) -> None:
    """Have /openapi.json give this description, which is built when it is asked for."""
    app.openapi = partial(_description, app, authenticates)  # type: ignore[method-assign]


def _description(app: FastAPI, authenticates: bool) -> Json:
    guarded = partial(_guarded, authenticates)
    discovery = _operation("discovery", "The services and their prefetch templates.", _content(Discovery))
    call = _operation("call", "One card or none.", _content(Cards), 400, 403, 412, 413, 503)
    feedback = _operation("feedback", "Commits answers to cards.", {}, 400, 413, 503)
    metrics = _operation("metrics", "Counts for Prometheus.", {"text/plain": {"schema": {"type": "string"}}})
    bearer = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "As CDS Hooks 2.0 defines it."}
    token = {"type": "http", "scheme": "bearer", "description": "The setting metrics_token."}
    return {
        "openapi": "3.1.0",
        "info": {"title": app.title, "version": app.version, "description": "Diabetes screening by CDS Hooks."},
        "paths": {
            "/cds-services": {"get": guarded(discovery)},
            HOOK_PATH: {"post": guarded(call) | _body(HookRequest, _CALL)},
            f"{HOOK_PATH}/feedback": {"post": guarded(feedback) | _body(Feedback, {"feedback": [_ANSWER]})},
            "/healthz": {"get": _operation("health", "The process answers.", _content(Status))},
            "/readyz": {"get": _operation("readiness", "The database takes writes.", _content(Status), 503)},
            "/metrics": {"get": guarded(metrics, "metrics")},
        },
        "components": {"schemas": _schemas(), "securitySchemes": {"bearer": bearer, "metrics": token}},
    }


def _operation(name: str, summary: str, content: Json, *errors: int) -> Json:
    success = {"200": {"description": summary, "content": content}}
    return {"operationId": name, "summary": summary, "responses": success | _errors(*errors, 500)}


def _guarded(authenticates: bool, operation: Json, scheme: str = "bearer") -> Json:
    if not authenticates:
        return operation | {"responses": operation["responses"] | _errors(403)}
    # The token has to be noted, so that it is used only once.
    refusals = {"401": {"description": "The token is missing or refused."}} | (
        _errors(503) if scheme == "bearer" else {}
    )
    return operation | {"responses": operation["responses"] | refusals, "security": [{scheme: []}]}


def _errors(*statuses: int) -> Json:
    return {str(status): {"description": _ERRORS[status], "content": _content(OperationOutcome)} for status in statuses}


def _body(kind: type, example: Json) -> Json:
    return {"requestBody": {"required": True, "content": _content(kind, example=example)}}


def _content(kind: type, **more: Json) -> Json:
    return {"application/json": {"schema": _reference(kind), **more}}


def _reference(kind: type) -> Json:
    return {"$ref": _REFERENCE.format(name=kind.__name__)}


def _schemas() -> Json:
    kinds = (HookRequest, Feedback, Discovery, Cards, OperationOutcome, Status)
    _, schemas = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    # JSON Schema's patterns are JavaScript's, which end with $.
    return msgspec.json.decode(msgspec.json.encode(schemas).replace(rb"\\Z", b"$"), type=Json)
