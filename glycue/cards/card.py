"""The card for an assessment (CDS Hooks 2.0; a 1.0 client passes over the fields that it does not know)."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal
from uuid import uuid4

from glycue.cards.detail import detail
from glycue.cards.orders import OrderCodes, Visit, service_request
from glycue.screening.assessment import Advice, Assessment, Decision, Estimate, LabTest

Card = dict[str, Any]
SelectionBehavior = Literal["at-most-one", "any"]

_LONGEST_SUMMARY = 139
# Epic remembers a dismissal by its topic, and takes only letters and digits in the code.
_TOPICS = {
    Decision.RECOMMEND: ("glycueRecommend", "Screening for diabetes is due"),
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


def build_cards(assessment: Assessment, style: CardStyle, visit: Visit) -> list[Card]:
    if not (advice := assessment.advice):
        return []
    test, label = assessment.test, f"Order {assessment.test.with_article}"
    if visit.draw:
        if not advice.offers_order or test.assay in visit.draw.assays:
            return []
        label = f"Add {test.with_article} to this draw"
        advice = replace(advice, action=_ADD_TO_DRAW[test])
    topic, display = _TOPICS[assessment.decision]
    card: Card = {
        "uuid": str(uuid4()),
        "summary": _summary(advice, assessment.estimate),
        "indicator": "warning" if assessment.decision is Decision.CONFIRM else "info",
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
        order = service_request(assessment, advice.finding, style.order_codes, visit) | deepcopy(
            dict(style.order_fields)
        )
        action = {"type": "create", "description": label, "resource": order}
        card["suggestions"] = [{"label": label, "uuid": str(uuid4()), "isRecommended": True, "actions": [action]}]
        card["selectionBehavior"] = style.selection_behavior
    return [card]


def with_app_link(card: Card, launch_url: str) -> Card:
    """The card with a link to the app, which gets the card's id back so that an order there counts as accepting."""
    link = {"label": "Explain this advice", "url": launch_url, "type": "smart", "appContext": card["uuid"]}
    return card | {"links": [link]}


def _summary(advice: Advice, estimate: Estimate | None) -> str:
    summary = f"{advice.finding}: {advice.action}"
    if estimate and estimate.reaches_threshold and estimate.describe().lower() not in summary.lower():
        with_risk = f"{summary} ({estimate.describe()})"
        return with_risk if len(with_risk) <= _LONGEST_SUMMARY else summary
    return summary
