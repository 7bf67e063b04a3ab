"""Reading by name, measured on all the third-party records with their codes taken away."""

import gzip
import json
from collections import Counter

import msgspec
import pytest

from glycue.chart.code_systems import CodeableConcept, Coding, each
from glycue.chart.drugs import GLUCOSE_LOWERING, DrugIdentity
from glycue.chart.findings import diagnoses_in
from glycue.chart.results import BY_NAME, concept_of
from glycue.chart.terminology import Terminology
from tests.docs.manual import PAGES
from tests.test_third_party_records import resources_of

TERMINOLOGY = Terminology()
FIELDS = {"Condition": "code", "Observation": "code", "Medication": "code"}
FIELDS |= dict.fromkeys(("MedicationRequest", "MedicationStatement"), "medicationCodeableConcept")
MIMIC_HBA1C = "50852"


@pytest.fixture(scope="module")
def concepts(data):
    """By resource type, how often each concept occurs that has both a code and a name."""
    found = {kind: Counter() for kind in FIELDS}
    for path in [*(data / "fhir").rglob("*json.gz"), *(data / "hospital" / "mimic-iv-fhir").glob("*.gz")]:
        text = gzip.decompress(path.read_bytes())
        documents = map(json.loads, text.splitlines() if ".ndjson" in path.name else [text])
        for resource in (own for one in documents if "resourceType" in one for own in resources_of(one)):
            if (kind := resource.get("resourceType")) in FIELDS and resource.get(FIELDS[kind]):
                found[kind][json.dumps(resource[FIELDS[kind]])] += 1
    decoded = {
        kind: [(msgspec.json.decode(x, type=CodeableConcept), n) for x, n in own.items()] for kind, own in found.items()
    }
    return {
        kind: [(x, n) for x, n in own if x.names() and any(one.code for one in each(x.coding))]
        for kind, own in decoded.items()
    }


def errors(counted, by_code, by_name):
    """How many there are and how many are so by their code; then the names that are wrongly taken, and missed."""
    total, positive, taken, missed = 0, 0, Counter(), Counter()
    for concept, count in counted:
        truth = by_code(CodeableConcept(tuple(Coding(one.system, one.code) for one in each(concept.coding))))
        if truth is not None:
            said = by_name(
                CodeableConcept(tuple(Coding(display=one.display) for one in each(concept.coding)), concept.text)
            )
            total, positive = total + count, positive + count * truth
            if said != truth:
                (taken if said else missed)[concept.names()[0]] += count
    return total, positive, taken, missed


def documented(what, total, positive, taken, missed):
    row = f"| {what} | {total:,} | {positive:,} | {taken.total()} | {missed.total()} |"
    assert row in PAGES["records"], (row, taken, missed)


def test_diabetes(concepts):
    def is_diabetes(concept):
        found = diagnoses_in(concept, TERMINOLOGY)
        return None if found is None else "diabetes" in found

    found = errors(concepts["Condition"], is_diabetes, lambda concept: bool(is_diabetes(concept)))
    documented("diabetes, among diagnoses", *found)
    # Each is a plain name of diabetes, under a code that is wrong or is in no value set.
    assert {name.lower() for name in found[2]} <= {"type ii diabetes"}


def test_hba1c(concepts):
    def by_code(concept):
        return concept_of(concept, TERMINOLOGY) == "hba1c" or MIMIC_HBA1C in concept.codes()

    found = errors(concepts["Observation"], by_code, lambda concept: concept_of(concept, TERMINOLOGY) == BY_NAME)
    documented("HbA1c, among results", *found)
    assert not found[2]


def test_drugs(concepts):
    def lowers_glucose(concept):
        drug = DrugIdentity.of(concept, TERMINOLOGY.medications)
        return bool(drug.classes & GLUCOSE_LOWERING) if drug.has_standard_code or concept.names() else None

    drugs = [pair for kind, own in concepts.items() if kind.startswith("Medication") for pair in own]
    found = errors(drugs, lowers_glucose, lowers_glucose)
    documented("glucose-lowering drugs, among drugs", *found)
    assert not found[2]
