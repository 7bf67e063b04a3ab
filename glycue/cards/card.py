"""The card for an assessment (CDS Hooks 2.0; a 1.0 client passes over the fields that it does not know)."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import UUID, uuid4, uuid5

from glycue.cards.detail import detail
from glycue.cards.orders import DiagnosisCodes, OrderCodes, Visit, condition, referral, service_request
from glycue.screening.assessment import Advice, Assessment, LabTest, Offer, Priority, Topic

Card = dict[str, Any]
SelectionBehavior = Literal["at-most-one", "any"]

_LONGEST_SUMMARY = 139
# Epic remembers a dismissal by its topic, and takes only letters and digits in the code.
_INDICATORS = {Priority.URGENT: "critical", Priority.HIGH: "warning"}
_TOPICS: dict[str, tuple[str, str]] = {
    Topic.SCREEN: ("glycueRecommend", "Screening for diabetes is due"),
    Priority.HIGH: ("glycueLikely", "Diabetes is likely, and a test is due"),
    Priority.URGENT: ("glycueUrgent", "A very high result needs review"),
    Topic.CONFIRM: ("glycueConfirm", "A result in the diabetic range needs follow-up"),
    Topic.DIAGNOSE: ("glycueDiagnose", "Laboratory criteria for diabetes are met"),
    Topic.PREDIABETES: ("glycuePrediabetes", "A result in the prediabetic range needs follow-up"),
}
_ADD_TO_DRAW = {LabTest.HBA1C: "add an HbA1c to this draw", LabTest.FASTING_GLUCOSE: "if fasting, add a glucose"}
OVERRIDE_REASONS = {
    "patient-declined": "Patient declined",
    "tested-elsewhere": "Tested elsewhere",
    "in-a-program": "Already in a prevention program",
    "known-diabetes": "Already has diabetes",
    "not-appropriate": "Not appropriate for this patient",
    "later": "Will address at a later visit",
    "data-wrong": "The data shown is wrong",
}


@dataclass(frozen=True)
class CardStyle:
    """What a site's EHR needs of a card."""

    order_codes: OrderCodes
    diagnosis_codes: DiagnosisCodes
    selection_behavior: SelectionBehavior | None
    """Set where the EHR takes only one."""
    order_fields: Mapping[str, Any]
    cards_from: Priority


def build_cards(assessment: Assessment, style: CardStyle, visit: Visit) -> list[Card]:
    if not (advice := assessment.advice):
        return []
    test, label = assessment.test, f"Order {assessment.test.with_article}"
    is_urgent = advice.priority is Priority.URGENT
    can_add = visit.draw and advice.offers_order and test in _ADD_TO_DRAW and test.assay not in visit.draw.assays
    if is_urgent:
        advice = replace(advice, offers=(Offer.TEST,) if can_add else ()) if visit.is_ordering else advice
    elif can_add:
        label, advice = f"Add {test.with_article} to this draw", replace(advice, action=_ADD_TO_DRAW[test])
    elif visit.is_ordering or advice.priority.rank > style.cards_from.rank:
        return []
    by_priority = is_urgent or (advice.priority is Priority.HIGH and advice.topic is Topic.SCREEN)
    topic, display = _TOPICS[advice.priority if by_priority else advice.topic]
    card: Card = {
        "uuid": str(uuid4()),
        "summary": _summary(advice, assessment),
        "indicator": _INDICATORS.get(advice.priority, "info"),
        "detail": detail(assessment),
        "source": {
            "label": "Glycue",
            "topic": {"system": "urn:glycue:topic", "code": topic, "display": display},
        },
        "overrideReasons": [
            {"system": "urn:glycue:override-reason", "code": code, "display": reason}
            for code, reason in OVERRIDE_REASONS.items()
            if _fits(code, advice)
        ],
    }
    if drafts := [_draft(offer, label, assessment, advice, style, visit) for offer in advice.offers]:
        # CDS Hooks 1.0 has only "at-most-one", so "any" is kept for when it says something else.
        behavior = style.selection_behavior or ("any" if len(drafts) > 1 else "at-most-one")
        card["suggestions"] = [
            _suggestion(suggestion_id(card["uuid"], offer), *draft, is_recommended=behavior == "any" or not place)
            for place, (offer, draft) in enumerate(zip(advice.offers, drafts, strict=True))
        ]
        card["selectionBehavior"] = behavior
    return [card]


def _fits(reason: str, advice: Advice) -> bool:
    """Whether an override reason makes sense on this card. To be in a program is no answer about the diagnosis."""
    if reason == "in-a-program":
        return advice.topic is Topic.PREDIABETES and Offer.DIAGNOSIS not in advice.offers
    return reason != "tested-elsewhere" or advice.topic is not Topic.PREDIABETES


def suggestion_id(card: str, offer: Offer) -> str:
    """A suggestion's uuid, from which feedback shows the offer that was accepted."""
    return str(uuid5(UUID(card), offer))


def _draft(
    offer: Offer, test_label: str, assessment: Assessment, advice: Advice, style: CardStyle, visit: Visit
) -> tuple[str, dict[str, Any]]:
    """The label and the resource of an offer."""
    if offer is Offer.DIAGNOSIS:
        what = "prediabetes" if advice.topic is Topic.PREDIABETES else "diabetes (provisional; type to be completed)"
        return f"Add {what} to the problem list", condition(assessment, advice, style.diagnosis_codes, visit)
    label, request = (
        (test_label, service_request) if offer is Offer.TEST else ("Refer to a diabetes prevention program", referral)
    )
    return label, request(assessment, advice, style.order_codes, visit) | deepcopy(dict(style.order_fields))


def _suggestion(uuid: str, label: str, resource: dict[str, Any], *, is_recommended: bool) -> dict[str, Any]:
    # Epic shows the action's description and not the label.
    action = {"type": "create", "description": label, "resource": resource}
    return {"label": label, "uuid": uuid, "isRecommended": is_recommended, "actions": [action]}


def with_app_link(card: Card, launch_url: str) -> Card:
    """The card with a link to the app, which gets the card's id back so that an order there counts as accepting."""
    link = {"label": "Explain this advice", "url": launch_url, "type": "smart", "appContext": card["uuid"]}
    return card | {"links": [link]}


def with_model_link(card: Card, assessment: Assessment, base_url: str) -> Card:
    """The card with the page of the model that it rests on as its source, or else the list of models."""
    estimate = (assessment.advice and assessment.advice.estimate) or assessment.estimate
    page = f"{base_url}/models" + (f"/{estimate.model.id}" if estimate else "")
    return card | {"source": card["source"] | {"url": page}}


def _summary(advice: Advice, assessment: Assessment) -> str:
    """The finding and what to do. Beside a raised result it gives the chance of diabetes, if that is high and fits."""
    summary, likely = f"{advice.finding}: {advice.action}", assessment.diabetes_estimate
    if (
        advice.result
        and advice.priority is Priority.HIGH
        and likely
        and likely.reaches_threshold
        and assessment.shows_risk
    ):
        with_risk = f"{summary} ({likely.describe()})"
        return with_risk if len(with_risk) <= _LONGEST_SUMMARY else summary
    return (
        summary
        if len(summary) <= _LONGEST_SUMMARY
        else f"{advice.finding[: _LONGEST_SUMMARY - len(advice.action) - 3]}…: {advice.action}"
    )
