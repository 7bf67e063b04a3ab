"""Made-up patients."""

import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any
from uuid import uuid4

from glycue.fhir_mappers.sources import SOURCES

DEMO_DAY = date(2026, 6, 1)
_PATIENTS = ("at-risk", "missed-result", "sickle-cell", "recently-tested")


def demo_requests() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each patient's name, and the request that an EHR would send on opening their chart."""
    for file in _PATIENTS:
        bundle = json.loads((Path(__file__).parent / "patients" / f"{file}.json").read_bytes())
        patient = bundle["entry"][0]["resource"]
        prefetch = {
            key: {
                "resourceType": "Bundle",
                "type": "searchset",
                "entry": [
                    entry for entry in bundle["entry"] if entry["resource"]["resourceType"] == source.resource_type
                ],
            }
            for key, source in SOURCES.items()
        }
        context = {"userId": "Practitioner/demo", "patientId": patient["id"]}
        request = {"hook": "patient-view", "hookInstance": str(uuid4()), "context": context}
        yield patient["name"][0]["text"], request | {"prefetch": prefetch | {"patient": patient}}
