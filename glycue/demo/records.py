"""The stand-in EHR's records, in memory."""

from urllib.parse import parse_qs
from uuid import uuid4

from glycue.chart.code_systems import SNOMED
from glycue.demo import DEMO_DAY, PATIENTS, Resource, demo_record

RESULTS = {"HbA1c": (6.0, "%"), "fasting glucose": (108, "mg/dL"), "glucose tolerance test": (160, "mg/dL")}
"""The laboratory's tests, each with the value that its form starts with."""
DIABETES_TYPES = {"46635009": "Type 1 diabetes mellitus", "44054006": "Type 2 diabetes mellitus"}
_VERIFICATION = "http://terminology.hl7.org/CodeSystem/condition-ver-status"


def search(record: list[Resource], link: str) -> Resource | None:
    """A FHIR read or search, within one patient's record. The only filter is `code`."""
    path, _, query = link.partition("?")
    kind, _, resource_id = path.strip("/").partition("/")
    found = [each for each in record if each["resourceType"] == kind]
    if resource_id and not resource_id.startswith("$"):
        return next((each for each in found if each["id"] == resource_id), None)
    for codes in parse_qs(query).get("code", []):
        found = [each for each in found if _codes(each.get("code", {})).intersection(codes.split(","))]
    entries = {"entry": [{"resource": each} for each in found]} if found else {}
    return {"resourceType": "Bundle", "type": "searchset", "total": len(found)} | entries


def _codes(concept: Resource) -> set[str]:
    """Each way that a search can name a concept."""
    codings = concept.get("coding", [])
    return {form.format_map(coding) for coding in codings for form in ("{system}|{code}", "{system}|", "{code}")}


class Records:
    """Every patient's resources, and what a clinician or the laboratory does to them."""

    def __init__(self) -> None:
        self.by_patient = {patient: demo_record(patient) for patient in PATIENTS}

    def name(self, patient: str) -> str:
        return str(self.by_patient[patient][0]["name"][0]["text"])

    def of_type(self, patient: str, kind: str) -> list[Resource]:
        return [resource for resource in self.by_patient[patient] if resource["resourceType"] == kind]

    def get(self, patient: str, link: str) -> Resource | None:
        return search(self.by_patient[patient], link)

    def add(self, patient: str, resource: Resource) -> Resource:
        self.by_patient[patient].append(added := resource | {"id": str(uuid4())})
        return added

    def open_orders(self, patient: str) -> list[Resource]:
        """The tests that await a result."""
        orders = self.of_type(patient, "ServiceRequest")
        return [order for order in orders if order["status"] == "active" and order["code"]["text"] in RESULTS]

    def referrals(self, patient: str) -> list[Resource]:
        return [order for order in self.of_type(patient, "ServiceRequest") if order["code"]["text"] not in RESULTS]

    def provisional(self, patient: str) -> list[Resource]:
        """The diagnoses that a clinician has yet to complete."""
        statuses = ((each, each.get("verificationStatus", {})) for each in self.of_type(patient, "Condition"))
        return [each for each, status in statuses if "provisional" in _codes(status)]

    def sign(self, patient: str, draft: Resource) -> None:
        """Files what a card suggested. An order goes from draft to active."""
        self.add(patient, draft | {"status": "active"} if "status" in draft else draft)

    def confirm(self, diagnosis: Resource, code: str) -> None:
        """Completes a provisional diagnosis of diabetes with its type."""
        diagnosis["code"] = {"coding": [{"system": SNOMED, "code": code}], "text": DIABETES_TYPES[code]}
        diagnosis["verificationStatus"] = {"coding": [{"system": _VERIFICATION, "code": "confirmed"}]}

    def report(self, patient: str, order: Resource, value: float) -> None:
        """Completes the order and files its result, as the laboratory would."""
        order["status"], unit = "completed", RESULTS[order["code"]["text"]][1]
        result = {
            "resourceType": "Observation",
            "status": "final",
            "code": order["code"],
            "subject": order["subject"],
            "basedOn": [{"reference": f"ServiceRequest/{order['id']}"}],
            "effectiveDateTime": DEMO_DAY.isoformat(),
            "valueQuantity": {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit},
        }
        self.add(patient, result)
