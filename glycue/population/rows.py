"""One patient as a row of a table."""

import re
from typing import Any

import pyarrow as pa

from glycue.chart.facts import Result
from glycue.chart.terminology import each
from glycue.fhir_mappers.resources import Patient
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.screening.assessment import Assessment

_PREDICTORS = {
    name: pa.float64() if name in MEASURES else pa.string() if name in CHOICES else pa.bool_() for name in PREDICTORS
}
_TEXTS = ("patient", "record_number", "decision", "test", "model", "predicts", "action", "alarm", "reasons")
ASSESSED = pa.schema(
    {**dict.fromkeys(_TEXTS, pa.string()), "as_of": pa.date32(), "risk": pa.float64(), "threshold": pa.float64()}
    | _PREDICTORS
)
# Everyone in it was undiagnosed, and a column of that name would be taken for an outcome.
TESTED = pa.schema(
    {"patient": pa.string(), "date": pa.date32()} | {n: x for n, x in _PREDICTORS.items() if n != "diabetes"}
)
_OF_A_RECORD_NUMBER = re.compile(r"'MRN?'|medical record", re.IGNORECASE)


def record_number(patient: Patient | None, system: str | None) -> str | None:
    """Never just any identifier, which could be a social security number."""
    for known in each(patient.identifier) if patient else ():
        if known.system == system if system else known.type and _OF_A_RECORD_NUMBER.search(str(known.type)):
            return known.value
    return None


def assessed(found: Assessment, number: str | None) -> dict[str, Any]:
    estimate = found.estimate
    return _values(found) | {
        "patient": found.patient,
        "record_number": number,
        "as_of": found.as_of,
        "decision": found.decision.value,
        "test": found.test.value,
        "model": estimate and estimate.model.id,
        "predicts": estimate and estimate.model.card.predicts,
        "risk": found.risk,
        "threshold": estimate and estimate.threshold,
        "action": found.advice and found.advice.action,
        "alarm": found.alarm,
        "reasons": " ".join(found.reasons),
    }


def tested(test: Result, before: Assessment) -> dict[str, Any]:
    return _values(before) | {"patient": before.patient, "date": test.when.day, "hba1c": test.value}


def _values(found: Assessment) -> dict[str, Any]:
    return {name: known.value for name, known in found.predictors.items()}
