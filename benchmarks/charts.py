"""Requests for the hook's benchmarks."""

import gzip
import json
import random
from datetime import date, timedelta
from uuid import UUID, uuid4

from glycue.demo.records import search

TODAY = date(2026, 6, 1)
_ANYONE = "0" * 36
ANALYTES = [
    ("glucose", "2345-7", "mg/dL", 100, 120),
    ("chemistry", "2160-0", "mg/dL", 0.7, 1.1),
    ("chemistry", "2093-3", "mg/dL", 190, 240),
    ("chemistry", "2085-9", "mg/dL", 35, 55),
    ("bodySize", "39156-5", "kg/m2", 30, 34),
    ("bodySize", "29463-7", "kg", 85, 95),
    ("bloodCount", "718-7", "g/dL", 13, 15),
    ("chemistry", "1742-6", "U/L", 15, 45),
    ("socialHistory", "72166-2", None, 0, 0),
    ("chemistry", "2571-8", "mg/dL", 90, 220),
]


def concept(system, code, display):
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def observation(number, rng):
    """About 1 kB, like one from an EHR."""
    key, code, unit, low, high = ANALYTES[number % len(ANALYTES)]
    drawn = f"{TODAY - timedelta(days=20 + 25 * (number // len(ANALYTES)))}T09:30:00-05:00"
    resource_id, encounter = (UUID(int=rng.getrandbits(128)) for _ in range(2))
    quantity = {"value": round(rng.uniform(low, high), 1), "unit": unit, "system": "http://unitsofmeasure.org"}
    never_smoked = concept("http://snomed.info/sct", "266919005", "Never smoked tobacco")
    resource = {
        "resourceType": "Observation",
        "id": str(resource_id),
        "meta": {"versionId": "1", "lastUpdated": drawn},
        "status": "final",
        "category": [concept("http://terminology.hl7.org/CodeSystem/observation-category", "laboratory", "Lab")],
        "code": concept("http://loinc.org", code, "An analyte [Mass/volume] in Serum or Plasma"),
        "subject": {"reference": f"Patient/{_ANYONE}"},
        "encounter": {"reference": f"Encounter/{encounter}"},
        "effectiveDateTime": drawn,
        "issued": drawn,
        "referenceRange": [{"low": {"value": low}, "high": {"value": high}}],
        **({"valueQuantity": quantity | {"code": unit}} if unit else {"valueCodeableConcept": never_smoked}),
    }
    url = f"https://ehr.example.org/fhir/Observation/{resource_id}"
    return key, {"fullUrl": url, "resource": resource, "search": {"mode": "match"}}


def made_up(templates, size):
    """Every observation is of a kind that Glycue reads, with ten to each draw, and the call ends in a card."""
    rng = random.Random(size)
    prefetch = {key: {"resourceType": "Bundle", "type": "searchset", "entry": []} for key in templates}
    for number in range(size):
        key, entry = observation(number, rng)
        prefetch[key]["entry"].append(entry)
    race = {
        "url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race",
        "extension": [{"url": "ombCategory", "valueCoding": {"code": "2106-3"}}],
    }
    patient = {"resourceType": "Patient", "id": _ANYONE, "gender": "male", "birthDate": "1962-03-04"}
    return _request(prefetch | {"patient": patient | {"extension": [race]}, "encounter": None})


def synthea(templates, folder):
    """One for each patient, with what an EHR would prefetch."""
    for file in sorted(folder.glob("*.json.gz")):
        text = gzip.decompress(file.read_bytes()).decode()
        [patient] = search(_resources(text), "Patient")["entry"]
        record = _resources(text.replace(patient["resource"]["id"], _ANYONE))
        links = {key: template.replace("{{context.patientId}}", _ANYONE) for key, template in templates.items()}
        yield _request({key: search(record, link) for key, link in links.items()} | {"admissions": None})


def of_a_new_patient(body):
    """So that no call repeats another."""
    return body.replace(_ANYONE.encode(), str(uuid4()).encode())


def _resources(bundle):
    return [entry["resource"] for entry in json.loads(bundle)["entry"]]


def _request(prefetch):
    context = {"userId": "Practitioner/1", "patientId": _ANYONE}
    request = {"hook": "patient-view", "hookInstance": str(uuid4()), "context": context, "prefetch": prefetch}
    return json.dumps(request).encode()
