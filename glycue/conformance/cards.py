"""Checks of cards, and of all that they hold."""

import re
from collections.abc import Iterable

from fhir.resources.R4B import get_fhir_model_class
from pydantic import ValidationError

from glycue.conformance.report import Report
from glycue.conformance.shapes import Json, check_fields, check_nothing_is_empty, is_text, objects

_CARD_FIELDS = "uuid summary detail indicator source suggestions selectionBehavior overrideReasons links"
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S")
_RELATIVE_REFERENCE = re.compile(r"[A-Z][A-Za-z]+/\S+\Z")
_ORDERS = ("ServiceRequest", "MedicationRequest", "DeviceRequest", "NutritionOrder", "VisionPrescription")


def check_response(report: Report, body: Json) -> list[Json]:
    """Checks the body of an answer to a call, and returns its cards."""
    check_nothing_is_empty(report, body)
    check_fields(report, "the response", body, "cards systemActions")
    for action in objects(report, "CARD-8", body, "systemActions"):
        _check_action(report, action)
        resource = action.get("resource")
        is_order = isinstance(resource, dict) and resource.get("resourceType") in _ORDERS
        report.expect("CARD-14", not (is_order and action.get("type") == "create"), "an order needs no one's consent")
    cards = objects(report, "REQ-5", body, "cards")
    for card in cards:
        _check_card(report, card)
    return cards


def check_uuids(report: Report, cards: Iterable[Json]) -> None:
    """Checks that no uuid comes back twice, even for another patient, since feedback names a card by it alone."""
    seen = set()
    for card in cards:
        for part in (card, *objects(report, "CARD-7", card, "suggestions")):
            if "uuid" in part and report.expect("CARD-5", is_text(part["uuid"]), "a uuid is not text"):
                report.expect("CARD-5", part["uuid"] not in seen, "a uuid came back twice")
                seen.add(part["uuid"])


def _check_card(report: Report, card: Json) -> None:
    check_fields(report, "a card", card, _CARD_FIELDS)
    if report.expect("CARD-1", is_text(card.get("summary")), "a card has no summary"):
        report.expect("CARD-1", len(card["summary"]) < 140, f"a summary has {len(card['summary'])} characters")
    indicator = card.get("indicator")
    report.expect("CARD-2", indicator in ("info", "warning", "critical"), f"the indicator is {_shown(indicator)}")
    if report.expect("CARD-3", isinstance(card.get("source"), dict), "a card has no source object"):
        _check_source(report, card["source"])
    if "detail" in card:
        report.expect("CARD-4", isinstance(card["detail"], str), "a detail is not text")
    _check_suggestions(report, card)
    for reason in objects(report, "CARD-10", card, "overrideReasons"):
        _check_coding(report, "an override reason", reason)
        report.expect("CARD-10", is_text(reason.get("display")), "an override reason has no display")
    for link in objects(report, "CARD-11", card, "links"):
        _check_link(report, link)


def _check_source(report: Report, source: Json) -> None:
    check_fields(report, "a source", source, "label url icon topic")
    report.expect("CARD-3", is_text(source.get("label")), "a source has no label")
    for key in ("url", "icon"):
        if key in source:
            report.expect("CARD-3", _matches(_ABSOLUTE, source[key]), f"source.{key} is not an absolute URL")
    if "topic" in source:
        _check_coding(report, "a topic", source["topic"])


def _check_coding(report: Report, name: str, coding: object) -> None:
    for key in ("code", "system"):
        report.expect("JSON-4", isinstance(coding, dict) and is_text(coding.get(key)), f"{name} has no {key}")


def _check_suggestions(report: Report, card: Json) -> None:
    suggestions, behavior = objects(report, "CARD-7", card, "suggestions"), card.get("selectionBehavior")
    if suggestions or behavior is not None:
        report.expect("CARD-6", behavior in ("at-most-one", "any"), f"selectionBehavior is {_shown(behavior)}")
    for suggestion in suggestions:
        check_fields(report, "a suggestion", suggestion, "label uuid isRecommended actions actionSelectionBehavior")
        report.expect("CARD-7", is_text(suggestion.get("label")), "a suggestion has no label")
        is_boolean = isinstance(suggestion.get("isRecommended", False), bool)
        report.expect("CARD-7", is_boolean, "isRecommended is not true or false")
        for action in objects(report, "CARD-8", suggestion, "actions"):
            # Only here, since no one reads a system action.
            report.expect("CARD-8", is_text(action.get("description")), "an action has no description")
            _check_action(report, action)
    if suggestions and behavior == "at-most-one":
        recommended = sum(suggestion.get("isRecommended") is True for suggestion in suggestions)
        report.expect("CARD-7", recommended <= 1, f"{recommended} are recommended, of which only one can be chosen")


def _check_action(report: Report, action: Json) -> None:
    check_fields(report, "an action", action, "type description resource resourceId")
    kind, resource = action.get("type"), action.get("resource")
    if not report.expect("CARD-8", kind in ("create", "update", "delete"), f"an action's type is {_shown(kind)}"):
        return
    if kind == "delete":
        named = _matches(_RELATIVE_REFERENCE, action.get("resourceId"))
        report.expect("CARD-8.delete", named, "a delete has no resourceId such as ServiceRequest/1")
    elif report.expect("CARD-8", isinstance(resource, dict), f"an action to {kind} has no resource"):
        problem = _fhir_problem(action["resource"])
        report.expect("CARD-8.fhir", not problem, problem)


def _fhir_problem(resource: Json) -> str:
    kind = resource.get("resourceType")
    try:
        model = get_fhir_model_class(str(kind))
    except KeyError, ValueError:
        return f"resourceType is {_shown(kind)}"
    try:
        model.model_validate(resource)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, (kind, *first['loc'])))}: {first['msg']}"
    except Exception as error:
        # The library's own validators raise all sorts on a value of the wrong JSON type.
        return f"the {kind} cannot be read ({type(error).__name__})"
    return ""


def _check_link(report: Report, link: Json) -> None:
    check_fields(report, "a link", link, "label url type appContext autolaunchable")
    kind = link.get("type")
    report.expect("CARD-11", is_text(link.get("label")), "a link has no label")
    report.expect("CARD-11", _matches(_ABSOLUTE, link.get("url")), "a link has no absolute url")
    report.expect("CARD-11", kind in ("absolute", "smart"), f"a link's type is {_shown(kind)}")
    if "appContext" in link:
        report.expect("CARD-12", isinstance(link["appContext"], str), "an appContext is not text")
        report.expect("CARD-12", kind == "smart", "a link that is not smart has an appContext")


def _matches(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and bool(pattern.match(value))


def _shown(value: object) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return "missing" if value is None else "not text"
