"""Made-up patients, and a stand-in EHR that holds them."""

import json
from datetime import date
from pathlib import Path
from typing import Any

Resource = dict[str, Any]

DEMO_DAY = date(2026, 6, 1)
PATIENTS = {
    "at-risk": "At risk",
    "no-labs": "At risk, with no lab results",
    "missed-result": "A high result, never confirmed",
    "very-high": "A very high result, yesterday",
    "likely-diabetes": "Diabetes is likely",
    "sickle-cell": "Sickle cell disease, where HbA1c misleads",
    "low-risk": "Low risk",
    "recently-tested": "Recently tested",
    "known-diabetes": "Known diabetes",
}


def demo_file(patient_id: str) -> Path:
    return Path(__file__).parent / "patients" / f"{patient_id}.json"


def demo_record(patient_id: str) -> list[Resource]:
    """A made-up patient's resources. The Patient comes first."""
    bundle = json.loads(demo_file(patient_id).read_bytes())
    return [entry["resource"] for entry in bundle["entry"]]
