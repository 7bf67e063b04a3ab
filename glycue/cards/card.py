"""The card for an assessment (CDS Hooks 2.0; a 1.0 client passes over the fields that it does not know)."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import uuid4

from glycue.cards.detail import detail
from glycue.cards.orders import OrderCodes, Visit, service_request
from glycue.screening.assessment import Advice, Assessment, Decision, LabTest, Priority

Card = dict[str, Any]
SelectionBehavior = Literal["at-most-one", "any"]

_LONGEST_SUMMARY = 139
# Epic remembers a dismissal by its topic, and takes only letters and digits in the code.
_INDICATORS = {Priority.URGENT: "critical", Priority.HIGH: "warning"}
_TOPICS: dict[str, tuple[str, str]] = {
    Decision.RECOMMEND: ("glycueRecommend", "Screening for diabetes is due"),
    Priority.HIGH: ("glycueLikely", "Diabetes is likely, and a test is due"),
    Priority.URGENT: ("glycueUrgent", "A very high result needs review"),
    Decision.CONFIRM: ("glycueConfirm", "A result in the diabetic range needs follow-up"),
}
_ADD_TO_DRAW = {LabTest.HBA1C: "add an HbA1c to this draw", LabTest.FASTING_GLUCOSE: "if fasting, add a glucose"}
OVERRIDE_REASONS = {
    "patient-declined": "Patient declined",
    "tested-elsewhere": "Tested elsewhere",
    "known-diabetes": "Already has diabetes",
    "not-appropriate": "Not appropriate for this patient",
    "later": "Will address at a later visit",
    "data-wrong": "The data shown is wrong",
}


@dataclass(frozen=True)
class CardStyle:
    """What a site's EHR needs of a card."""

    order_codes: OrderCodes
    selection_behavior: SelectionBehavior
    order_fields: Mapping[str, Any]
    cards_from: Priority


def build_cards(assessment: Assessment, style: CardStyle, visit: Visit) -> list[Card]:
    if not (advice := assessment.advice):
        return []
    test, label = assessment.test, f"Order {assessment.test.with_article}"
    is_urgent = advice.priority is Priority.URGENT
    can_add = visit.draw and advice.offers_order and test in _ADD_TO_DRAW and test.assay not in visit.draw.assays
    if is_urgent:
        advice = replace(advice, offers_order=bool(can_add)) if visit.is_ordering else advice
    elif can_add:
        label, advice = f"Add {test.with_article} to this draw", replace(advice, action=_ADD_TO_DRAW[test])
    elif visit.is_ordering or advice.priority.rank > style.cards_from.rank:
        return []
    by_priority = is_urgent or (advice.priority is Priority.HIGH and assessment.decision is Decision.RECOMMEND)
    topic, display = _TOPICS[advice.priority if by_priority else assessment.decision]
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
        ],
    }
    if advice.offers_order:
        # Epic shows the action's description and not the label.
        order = service_request(assessment, advice, style.order_codes, visit) | deepcopy(dict(style.order_fields))
        action = {"type": "create", "description": label, "resource": order}
        card["suggestions"] = [{"label": label, "uuid": str(uuid4()), "isRecommended": True, "actions": [action]}]
        card["selectionBehavior"] = style.selection_behavior
    return [card]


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
