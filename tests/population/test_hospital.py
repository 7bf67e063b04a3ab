"""`screen` on the real patients of MIMIC-IV, with default settings."""

import gzip
import json
from collections import defaultdict
from datetime import date

import pytest

import glycue
from tests.population.exports import screened
from tests.records import bundle

DAY = date(2026, 6, 1)
HBA1C = "50852"


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    return screened(data / "hospital" / "mimic-iv-fhir", tmp_path_factory.mktemp("mimic"), as_of=DAY)


@pytest.fixture(scope="module")
def records(data):
    """By patient, their resources, with the Medications that they refer to."""
    found, files = defaultdict(list), (data / "hospital" / "mimic-iv-fhir").glob("*.gz")
    resources = [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]
    drugs = {f"Medication/{each['id']}": each for each in resources if each["resourceType"] == "Medication"}
    for each in (each for each in resources if each["resourceType"] != "Medication"):
        own = found[each["subject"]["reference"].removeprefix("Patient/") if "subject" in each else each["id"]]
        own += [each, *filter(None, [drugs.get(each.get("medicationReference", {}).get("reference"))])]
    return found


def coded(record, kind):
    return [(each["code"]["coding"][0]["code"], each) for each in record if each["resourceType"] == kind]


def test_screen_and_assess_agree_on_everyone(results, records):
    assert len(records) == len(results.patients) == 100
    for record in records.values():
        results.check_against(glycue.assess(bundle(*record), as_of=DAY))


def test_no_diagnosed_diabetic_is_listed(results, records):
    diabetics = {
        patient
        for patient, record in records.items()
        if any(
            code.startswith(("249", "250", "E08", "E09", "E10", "E11", "E13")) for code, _ in coded(record, "Condition")
        )
    }
    assert len(diabetics) > 30
    assert results.listed
    assert not diabetics & set(results.listed)


def test_a_recent_hba1c_is_seen(results, records):
    recent = [
        (each["valueQuantity"]["value"], results.patients[patient])
        for patient, record in records.items()
        for code, each in coded(record, "Observation")
        if code == HBA1C and "2025-06-01" <= each["effectiveDateTime"][:10] <= "2026-06-01"
    ]
    undiagnosed = [(value, row) for value, row in recent if not row["diabetes"]]
    assert len({row["patient"] for _, row in undiagnosed}) == 21
    assert sorted((value, row["decision"]) for value, row in undiagnosed if value >= 6.5) == [
        (6.8, "confirm"),
        (7.1, "confirm"),
    ]
    # This patient has HIV, in which an HbA1c misleads.
    assert [row["test"] for _, row in recent if row["decision"] == "recommend"] == ["fasting-glucose"]
