"""The patient's name, which only the app reads."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from glycue.chart.terminology import each
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Patient


class _Name(Struct):
    use: str | None = None
    text: str | None = None
    family: str | None = None
    given: tuple[str, ...] | str | None = None


def patient_name(record: Record, patient_id: str) -> str:
    patient = record.find(Patient, patient_id)
    with suppress(ValueError):
        names: tuple[_Name, ...] = each(
            msgspec.json.decode(patient.name if patient else b"", type=tuple[_Name, ...] | _Name)
        )
        for name in sorted(names, key=lambda name: (name.use in {"old", "maiden"}, name.use != "official")):
            if text := name.text or " ".join(filter(None, (*each(name.given), name.family))):
                return text
    return f"Patient {patient_id}"
