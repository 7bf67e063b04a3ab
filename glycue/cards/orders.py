"""The draft order that a card offers."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from glycue.chart.code_systems import LOINC
from glycue.chart.facts import PlannedDraw
from glycue.chart.terminology import Text
from glycue.screening.assessment import Assessment, LabTest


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

    def of(self, test: LabTest) -> OrderCode:
        return self.hba1c if test is LabTest.HBA1C else self.fasting_glucose

    def is_own(self, test: LabTest) -> bool:
        """Whether the site gave the code."""
        return test.assay in self.model_fields_set


class Visit(NamedTuple):
    """References to who opened the chart, and in which encounter."""

    clinician: str | None = None
    encounter: str | None = None
    draw: PlannedDraw | None = None
    """Set while they are ordering blood tests."""


def service_request(assessment: Assessment, reason: str, codes: OrderCodes, visit: Visit) -> dict[str, Any]:
    """A draft ServiceRequest, which becomes an order only when a clinician signs it."""
    references = {"encounter": visit.encounter, "requester": visit.clinician}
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
        "reasonCode": [{"text": reason}],
    }
