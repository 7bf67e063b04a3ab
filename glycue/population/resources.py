"""A run's results as FHIR, for loading back into the EHR. Loading one run twice makes nothing twice."""

from collections.abc import Sequence
from datetime import date
from hashlib import sha256
from typing import Any

from glycue.screening.assessment import Assessment, Estimate


def risk_assessment(found: Assessment, estimate: Estimate) -> dict[str, Any]:
    model, predictors = estimate.model, found.predictors
    sources = {source for name in estimate.contributions if name in predictors for source in predictors[name].source}
    basis = [{"reference": source} for source in sorted(sources) if not source.endswith("(no id)")]
    return {
        "resourceType": "RiskAssessment",
        "id": _id(found.patient, found.as_of),
        "status": "final",
        "method": {"coding": [{"system": "urn:glycue:model", "code": model.id, "display": model.card.name}]},
        "subject": {"reference": f"Patient/{found.patient}"},
        "occurrenceDateTime": found.as_of.isoformat(),
        **({"basis": basis} if basis else {}),
        "prediction": [{"outcome": {"text": model.card.predicts}, "probabilityDecimal": round(estimate.risk, 4)}],
    }


def group(patients: Sequence[str], day: date) -> dict[str, Any]:
    members = [{"entity": {"reference": f"Patient/{patient}"}} for patient in patients]
    return {
        "resourceType": "Group",
        "id": _id(day, *patients),
        "type": "person",
        "actual": True,
        "name": f"Glycue worklist of {day}",
        "quantity": len(members),
        **({"member": members} if members else {}),
    }


def _id(*parts: object) -> str:
    return f"glycue-{sha256(' '.join(map(str, parts)).encode()).hexdigest()[:40]}"
