"""The drafts that a card offers: an order, a referral and a diagnosis. None counts until a clinician signs it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from glycue.chart.code_systems import ICD_10_CM, LOINC, SNOMED
from glycue.chart.facts import NO_ID, PlannedDraw
from glycue.chart.terminology import Text
from glycue.screening.assessment import Advice, Assessment, LabTest, Topic

_SCREENING = (
    {"system": ICD_10_CM, "code": "Z13.1", "display": "Encounter for screening for diabetes mellitus"},
    {"system": SNOMED, "code": "171183004", "display": "Diabetes mellitus screening"},
)
_ABNORMAL = ({"system": ICD_10_CM, "code": "R73.09", "display": "Other abnormal glucose"},)
_PREDIABETES = (
    {"system": ICD_10_CM, "code": "R73.03", "display": "Prediabetes"},
    {"system": SNOMED, "code": "714628002", "display": "Prediabetes"},
)
# ICD-10-CM has no code that leaves the type open: its default is type 2.
_DIABETES = ({"system": SNOMED, "code": "73211009", "display": "Diabetes mellitus"},)
_HL7 = "http://terminology.hl7.org/CodeSystem"
_BY_DIAGNOSIS = {
    "diabetes": ({"system": SNOMED, "code": "703136005", "display": "Diabetes mellitus in remission"},),
    "prediabetes": _PREDIABETES,
}


class OrderCode(BaseModel):
    """The code under which something is ordered or diagnosed."""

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
    referral: OrderCode = OrderCode(
        system=SNOMED, code="459991000124105", display="Referral to diabetes prevention program"
    )

    def of(self, test: LabTest) -> OrderCode:
        code: OrderCode = getattr(self, test.key)
        return code

    def is_own(self, test: LabTest) -> bool:
        """Whether the site gave the code."""
        return test.key in self.model_fields_set

    @property
    def has_own_referral(self) -> bool:
        return "referral" in self.model_fields_set


class DiagnosisCodes(BaseModel):
    """A site's own codes for the problem list, in place of the standard ones."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prediabetes: OrderCode | None = None
    diabetes: OrderCode | None = None


class Visit(NamedTuple):
    """References to who opened the chart, and in which encounter."""

    clinician: str | None = None
    encounter: str | None = None
    draw: PlannedDraw | None = None
    """Set while they are ordering blood tests."""
    is_ordering: bool = False


def service_request(assessment: Assessment, advice: Advice, codes: OrderCodes, visit: Visit) -> dict[str, Any]:
    """The draft order for the test."""
    # An order travels further than a card, so it names no other condition, such as HIV.
    why = advice.finding if advice.result else "Screening for diabetes"
    return _request(assessment, advice, codes.of(assessment.test), assessment.test.label, visit) | {
        **({"occurrenceDateTime": visit.draw.day} if visit.draw and visit.draw.day else {}),
        "reasonCode": [_concept(_reason(assessment, advice), why)],
    }


def referral(assessment: Assessment, advice: Advice, codes: OrderCodes, visit: Visit) -> dict[str, Any]:
    """The draft referral to a prevention program."""
    request = _request(assessment, advice, codes.referral, "Referral to a diabetes prevention program", visit)
    return request | {"reasonCode": [_concept(_PREDIABETES, advice.finding)]}


def condition(assessment: Assessment, advice: Advice, codes: DiagnosisCodes, visit: Visit) -> dict[str, Any]:
    """The draft for the problem list. Diabetes is provisional, since its type is for the clinician to say."""
    if advice.topic is Topic.PREDIABETES:
        own, standard, name, certainty = codes.prediabetes, list(_PREDIABETES), "Prediabetes", "confirmed"
    else:
        own, standard, name, certainty = codes.diabetes, list(_DIABETES), "Diabetes mellitus", "provisional"
    return {
        "resourceType": "Condition",
        "clinicalStatus": _concept([{"system": f"{_HL7}/condition-clinical", "code": "active"}]),
        "verificationStatus": _concept([{"system": f"{_HL7}/condition-ver-status", "code": certainty}]),
        "category": [_concept([{"system": f"{_HL7}/condition-category", "code": "problem-list-item"}])],
        "code": _concept([own.model_dump(exclude_none=True)] if own else standard, name),
        **_references(subject=f"Patient/{assessment.patient}", encounter=visit.encounter, recorder=visit.clinician),
        "recordedDate": assessment.as_of.isoformat(),
        **({"evidence": [{"detail": results}]} if (results := _results_behind(advice)) else {}),
    }


def _request(assessment: Assessment, advice: Advice, code: OrderCode, name: str, visit: Visit) -> dict[str, Any]:
    return {
        "resourceType": "ServiceRequest",
        "status": "draft",
        "intent": "order",
        "code": _concept([code.model_dump(exclude_none=True)], name),
        **_references(subject=f"Patient/{assessment.patient}", encounter=visit.encounter, requester=visit.clinician),
        "authoredOn": assessment.as_of.isoformat(),
        **({"reasonReference": results} if (results := _results_behind(advice)) else {}),
    }


def _concept(codings: Iterable[Mapping[str, str]], text: str = "") -> dict[str, Any]:
    return {"coding": list(map(dict, codings)), **({"text": text} if text else {})}


def _references(**targets: str | None) -> dict[str, dict[str, str]]:
    return {name: {"reference": target} for name, target in targets.items() if target}


def _results_behind(advice: Advice) -> list[dict[str, str]]:
    source = advice.result.source if advice.result else NO_ID
    return [] if source.endswith(NO_ID) or "#" in source else [{"reference": source}]


def _reason(assessment: Assessment, advice: Advice) -> tuple[dict[str, str], ...]:
    """The codes of why the test is ordered. They name no diagnosis that the chart lacks."""
    known = assessment.predictors
    recorded = (codes for name, codes in _BY_DIAGNOSIS.items() if name in known and known[name].value)
    return next(recorded, _ABNORMAL if advice.result else _SCREENING)
