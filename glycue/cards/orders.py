"""The draft order that a card offers."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from glycue.chart.code_systems import ICD_10_CM, LOINC, SNOMED
from glycue.chart.facts import PlannedDraw
from glycue.chart.terminology import Text
from glycue.screening.assessment import Advice, Assessment, LabTest

_SCREENING = (
    {"system": ICD_10_CM, "code": "Z13.1", "display": "Encounter for screening for diabetes mellitus"},
    {"system": SNOMED, "code": "171183004", "display": "Diabetes mellitus screening"},
)
_ABNORMAL = ({"system": ICD_10_CM, "code": "R73.09", "display": "Other abnormal glucose"},)
_BY_DIAGNOSIS = {
    "diabetes": ({"system": SNOMED, "code": "703136005", "display": "Diabetes mellitus in remission"},),
    "prediabetes": (
        {"system": ICD_10_CM, "code": "R73.03", "display": "Prediabetes"},
        {"system": SNOMED, "code": "714628002", "display": "Prediabetes"},
    ),
}


class OrderCode(BaseModel):
    """The code under which a test is ordered."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    system: Text
    code: Text
    display: Text | None = None


class OrderCodes(BaseModel):
    """What to order. Epic takes only an item of the site's own preference list."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    hba1c: OrderCode = OrderCode(system=LOINC, code="4548-4", display="Hemoglobin A1c/Hemoglobin.total in Blood")
    fasting_glucose: OrderCode = OrderCode(
        system=LOINC, code="1558-6", display="Fasting glucose [Mass/volume] in Serum or Plasma"
    )
    ogtt: OrderCode = OrderCode(
        system=LOINC, code="72171-2", display="Glucose tolerance 2 hours panel - Serum or Plasma"
    )

    def of(self, test: LabTest) -> OrderCode:
        code: OrderCode = getattr(self, test.key)
        return code

    def is_own(self, test: LabTest) -> bool:
        """Whether the site gave the code."""
        return test.key in self.model_fields_set


class Visit(NamedTuple):
    """References to who opened the chart, and in which encounter."""

    clinician: str | None = None
    encounter: str | None = None
    draw: PlannedDraw | None = None
    """Set while they are ordering blood tests."""
    is_ordering: bool = False


def service_request(assessment: Assessment, advice: Advice, codes: OrderCodes, visit: Visit) -> dict[str, Any]:
    """A draft ServiceRequest, which becomes an order only when a clinician signs it."""
    references = {"encounter": visit.encounter, "requester": visit.clinician}
    # An order travels further than a card, so it names no other condition, such as HIV.
    why = advice.finding if advice.result else "Screening for diabetes"
    return {
        "resourceType": "ServiceRequest",
        "status": "draft",
        "intent": "order",
        "code": {
            "coding": [codes.of(assessment.test).model_dump(exclude_none=True)],
            "text": assessment.test.label,
        },
        "subject": {"reference": f"Patient/{assessment.patient}"},
        **{name: {"reference": reference} for name, reference in references.items() if reference},
        **({"occurrenceDateTime": visit.draw.day} if visit.draw and visit.draw.day else {}),
        "authoredOn": assessment.as_of.isoformat(),
        "reasonCode": [{"coding": [dict(each) for each in _reason(assessment, advice)], "text": why}],
    }


def _reason(assessment: Assessment, advice: Advice) -> tuple[dict[str, str], ...]:
    """The codes of why the test is ordered. They name no diagnosis that the chart lacks."""
    known = assessment.predictors
    recorded = (codes for name, codes in _BY_DIAGNOSIS.items() if name in known and known[name].value)
    return next(recorded, _ABNORMAL if advice.result else _SCREENING)
