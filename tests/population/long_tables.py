"""FHIR resources as long tables, as an analyst would flatten them."""

import csv
from collections import defaultdict

from tests.records import ICD10, LOINC, RXNORM, SNOMED

SYSTEMS = {LOINC: "LOINC", SNOMED: "SNOMED", ICD10: "ICD10CM", RXNORM: "RxNorm"}


def _coded(concept):
    coding = concept.get("coding", [{}])[0]
    name = concept.get("text") or coding.get("display")
    return {"system": SYSTEMS.get(coding.get("system")), "code": coding.get("code"), "name": name}


def _origin(patient, name):
    parts = (part for each in patient.get("extension", ()) if each["url"].endswith(name) for part in each["extension"])
    return next((part["valueCoding"]["code"] for part in parts if "valueCoding" in part), None)


def _id(reference):
    return reference["reference"].replace(":", "/").rpartition("/")[2]


def flattened(resources):
    """By table, its rows."""
    resources, tables = list(resources), defaultdict(list)
    stays = {each["id"] for each in resources if each.get("class", {}).get("code") in ("IMP", "EMER")}
    drugs = {each["id"]: each["code"] for each in resources if each["resourceType"] == "Medication"}
    for each in resources:
        kind, who = each["resourceType"], {"patient": _id(each["subject"]) if "subject" in each else each["id"]}
        setting = {"inpatient": "encounter" in each and _id(each["encounter"]) in stays}
        if kind == "Patient":
            dates = {"birth_date": each["birthDate"], "death_date": each.get("deceasedDateTime")}
            origins = {name: _origin(each, name) for name in ("race", "ethnicity")}
            tables["patients"].append(who | dates | origins | {"sex": each["gender"]})
        elif kind == "Observation":
            for part in each.get("component") or [each]:
                quantity, answer = part.get("valueQuantity", {}), _coded(part.get("valueCodeableConcept", {}))
                value = {"value": quantity.get("value", answer["code"]), "unit": quantity.get("code")}
                tables["results"].append(
                    who | {"date": each.get("effectiveDateTime")} | value | setting | _coded(part["code"])
                )
        elif kind == "Condition":
            dates = {"date": each.get("onsetDateTime"), "end": each.get("abatementDateTime")}
            tables["diagnoses"].append(who | dates | _coded(each["code"]))
        elif kind == "Procedure":
            period = each.get("performedPeriod") or {"start": each.get("performedDateTime")}
            tables["procedures"].append(
                who | {"date": period["start"], "end": period.get("end")} | _coded(each["code"])
            )
        elif kind == "MedicationRequest":
            drug = each.get("medicationCodeableConcept") or drugs[_id(each["medicationReference"])]
            start = each.get("authoredOn")
            dates = {"start": start, "end": None if each["status"] == "active" else start}
            tables["medications"].append(who | dates | setting | _coded(drug))
    return tables


def save(tables, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return folder
