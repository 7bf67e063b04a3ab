"""The stand-in EHR's records, in memory."""

from urllib.parse import parse_qs
from uuid import uuid4

from glycue.demo import DEMO_DAY, PATIENTS, Resource, demo_record


def search(record: list[Resource], link: str) -> Resource | None:
    """A FHIR read or search, within one patient's record. The only filter is `code`."""
    path, _, query = link.partition("?")
    kind, _, resource_id = path.strip("/").partition("/")
    found = [each for each in record if each["resourceType"] == kind]
    if resource_id and not resource_id.startswith("$"):
        return next((each for each in found if each["id"] == resource_id), None)
    for codes in parse_qs(query).get("code", []):
        found = [each for each in found if _codes(each).intersection(codes.split(","))]
    entries = {"entry": [{"resource": each} for each in found]} if found else {}
    return {"resourceType": "Bundle", "type": "searchset", "total": len(found)} | entries


def _codes(resource: Resource) -> set[str]:
    """Each way that a search can name the resource's code."""
    codings = resource.get("code", {}).get("coding", [])
    return {form.format_map(coding) for coding in codings for form in ("{system}|{code}", "{system}|", "{code}")}


class Records:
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
        return [order for order in self.of_type(patient, "ServiceRequest") if order["status"] == "active"]

    def report(self, patient: str, order: Resource, value: float, unit: str) -> None:
        """Completes the order and files its result, as the laboratory would."""
        order["status"] = "completed"
        result = {
            "resourceType": "Observation",
            "status": "final",
            "code": order["code"],
            "subject": order["subject"],
            "effectiveDateTime": DEMO_DAY.isoformat(),
            "valueQuantity": {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit},
        }
        self.add(patient, result)
