"""Small FHIR resources for tests. Dates are counted back from TODAY."""

from datetime import date
from itertools import count

from dateutil.relativedelta import relativedelta

import glycue

TODAY = date(2024, 6, 1)
LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
ICD10 = "http://hl7.org/fhir/sid/icd-10-cm"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
WHITE, BLACK, ASIAN, HISPANIC = "2106-3", "2054-5", "2028-9", "2135-2"

_ids = count(1)


def ago(**interval):
    return (TODAY - relativedelta(**interval)).isoformat()


RECENTLY = ago(months=1)


def coded(code, system=LOINC, display=None):
    return {"coding": [_present({"system": system, "code": code, "display": display})]}


def _present(fields):
    return {name: value for name, value in fields.items() if value is not None}


def resource(kind, **fields):
    """A field given as None is left out."""
    return _present({"resourceType": kind, "id": f"r{next(_ids)}", "subject": {"reference": "Patient/p1"}} | fields)


def race(*codes, kind="race", part="ombCategory", system="urn:oid:2.16.840.1.113883.6.238"):
    codings = [_present({"system": system, "code": code}) for code in codes]
    return {"url": US_CORE + kind, "extension": [{"url": part, "valueCoding": coding} for coding in codings]}


def patient(age=60, gender="female", **fields):
    born = ago(years=age, days=30)
    usual = {"resourceType": "Patient", "id": "p1", "gender": gender, "birthDate": born, "extension": [race(WHITE)]}
    return _present(usual | fields)


def observation(code, value=None, unit=None, when=RECENTLY, **fields):
    quantity = None if value is None else _present({"value": value, "unit": unit, "code": unit})
    usual = {"status": "final", "effectiveDateTime": when, "valueQuantity": quantity}
    return resource("Observation", code=coded(code) if isinstance(code, str) else code, **usual | fields)


def _measurement(code, usual_unit):
    return lambda value, when=RECENTLY, unit=usual_unit, **fields: observation(code, value, unit, when, **fields)


hba1c = _measurement("4548-4", "%")
glucose = _measurement("2345-7", "mg/dL")
fasting_glucose = _measurement("1558-6", "mg/dL")
two_hour_glucose = _measurement("1518-0", "mg/dL")
meter_glucose = _measurement("41653-7", "mg/dL")
creatinine = _measurement("2160-0", "mg/dL")
cholesterol = _measurement("2093-3", "mg/dL")
hdl = _measurement("2085-9", "mg/dL")
non_hdl = _measurement("43396-1", "mg/dL")
hemoglobin = _measurement("718-7", "g/dL")
bmi = _measurement("39156-5", "kg/m2")
weight = _measurement("29463-7", "kg")
height = _measurement("8302-2", "cm")
waist = _measurement("8280-0", "cm")
hip = _measurement("62409-8", "cm")


def answer(question, code, when=RECENTLY, system=SNOMED):
    return observation(question, when=when, valueCodeableConcept=coded(code, system))


def smoking(code="266919005", when=RECENTLY):
    return answer("72166-2", code, when)


def full_panel():
    """All that wells-refit needs, at a high risk."""
    return [bmi(34), glucose(112), cholesterol(220), hdl(40), creatinine(0.8), smoking()]


def condition(code, when="2015-01-01", status="active", **fields):
    if isinstance(code, str):
        code = coded(code, SNOMED if code.isdigit() else ICD10)
    usual = {"code": code, "onsetDateTime": when, "clinicalStatus": status and coded(status, None)}
    return resource("Condition", **usual | fields)


def procedure(code, when=RECENTLY, **fields):
    usual = {"status": "completed", "code": coded(code, SNOMED), "performedDateTime": when}
    return resource("Procedure", **usual | fields)


def prescription(drug=None, when=RECENTLY, **fields):
    """`drug` is an RxNorm code or a name."""
    concept = drug and (coded(drug, RXNORM) if drug.isdigit() else {"text": drug})
    usual = {"status": "active", "intent": "order", "authoredOn": when, "medicationCodeableConcept": concept}
    return resource("MedicationRequest", **usual | fields)


def statement(name, **fields):
    return resource("MedicationStatement", **{"status": "active", "medicationCodeableConcept": {"text": name}} | fields)


def order(code="4548-4", when=RECENTLY, **fields):
    usual = {"status": "active", "intent": "order", "code": coded(code), "authoredOn": when}
    return resource("ServiceRequest", **usual | fields)


def relative(role, *conditions, **fields):
    usual = {
        "subject": None,
        "patient": {"reference": "Patient/p1"},
        "status": "completed",
        "relationship": coded(role, "http://terminology.hl7.org/CodeSystem/v3-RoleCode"),
        "condition": [{"code": coded(code, SNOMED)} for code in conditions] or None,
    }
    return resource("FamilyMemberHistory", **usual | fields)


ADMISSION = resource("Encounter", id="stay", **{"class": {"code": "IMP"}})
IN_HOSPITAL = {"encounter": {"reference": "Encounter/stay"}}


def bundle(*resources, **fields):
    entries = [{"resource": each} for each in resources]
    return _present({"resourceType": "Bundle", "type": "searchset", "entry": entries or None} | fields)


def outcome(severity="error", code="exception"):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity, "code": code}]}


def with_patient(resources):
    """A woman of 60, unless the resources hold a Patient."""
    has_one = any(isinstance(each, dict) and each.get("resourceType") == "Patient" for each in resources)
    return list(resources) if has_one else [patient(), *resources]


def assess(*resources, model=None, **settings):
    record = bundle(*with_patient(resources))
    return glycue.assess(record, as_of=TODAY, model=model, settings=glycue.Settings(**settings))


def values(*resources, **settings):
    return {name: known.value for name, known in assess(*resources, **settings).predictors.items()}


def why_ignored(*resources):
    """Why the last of these resources was set aside."""
    source = f"{resources[-1]['resourceType']}/{resources[-1]['id']}"
    return "; ".join(ignored.why for ignored in assess(*resources).ignored if ignored.source == source)


def encounter(encounter_id, setting):
    return resource("Encounter", id=encounter_id, **{"class": {"code": setting}})
