"""An EHR for tests: a FHIR server, and the CDS client that calls Glycue."""

import asyncio
import re
from urllib.parse import parse_qs, unquote, urlsplit

import httpx

import glycue
from glycue.cds.app import create_app
from tests.records import TODAY, bundle, with_patient

BASE = "https://ehr.example.org/fhir"
ENCOUNTER_TOKEN = "{{context.encounterId}}"
HOOK_PATH = "/cds-services/diabetes-screening"


def _unreachable(_):
    raise httpx.ConnectError("This test has no httpx_mock.")


def address_of(kind):
    """Every read and search of a resource type, for httpx_mock."""
    return re.compile(rf"{re.escape(BASE)}/{kind}\b")


class FakeEhr:
    def __init__(
        self, *resources, patient_id="p1", page_size=10_000, signer=None, mock=None, but="", transport=None, **settings
    ):
        """With `mock`, which is httpx_mock, Glycue can fetch from it: all `but` the types that a test answers for."""
        self.resources = with_patient(resources)
        self.patient_id = patient_id
        self.page_size = page_size
        self.earlier = {}
        """By id, the resources of records that were merged into the patient's."""
        self.signer = signer
        self.settings = glycue.Settings(**{"as_of": TODAY, "database_url": "sqlite://"} | settings)
        self.app = create_app(self.settings, None if mock else transport or httpx.MockTransport(_unreachable))
        if mock:
            others = address_of(f"(?!{but})[A-Z]\\w+" if but else r"[A-Z]\w+")
            mock.add_callback(self._serve, url=others, is_reusable=True, is_optional=True)

    def _serve(self, request):
        found = self.get(str(request.url).removeprefix(f"{BASE}/"))
        return httpx.Response(200, json=found) if found else httpx.Response(404)

    def get(self, link):
        parts = urlsplit(link)
        kind, _, resource_id = parts.path.partition("/")
        found = [each for each in self.resources if each["resourceType"] == kind]
        if resource_id:
            return next((each for each in found if each["id"] == unquote(resource_id)), None)
        query = parse_qs(parts.query)
        [asked] = query["patient"]
        assert asked in (self.patient_id, *self.earlier)
        if asked != self.patient_id:
            found = [each for each in self.earlier[asked] if each["resourceType"] == kind]
        if "category" in query:
            found = [each for each in found if query["category"][0] in str(each.get("category"))]
        if "date" in query:
            found = [each for each in found if _day(each) >= query["date"][0].removeprefix("ge")]
        if "date:missing" in query:
            found = [each for each in found if not _day(each)]
        if "code" in query:
            wanted = set(query["code"][0].split(","))
            found = [each for each in found if wanted & _tokens(each)]
        if "class" in query:
            found = [each for each in found if each.get("class", {}).get("code") in query["class"][0].split(",")]
        start = int(query.get("start", [0])[0])
        end = start + self.page_size
        following = [{"relation": "next", "url": f"{BASE}/{link.partition('&start=')[0]}&start={end}"}]
        return bundle(*found[start:end], total=len(found), link=following if end < len(found) else None)

    def templates(self):
        return self.send("GET", "/cds-services").json()["services"][0]["prefetch"]

    def request(self, *, without=(), **prefetch):
        """With every template filled, but for the keys `without`; keywords replace a key's value."""
        filled = {
            key: self.get(template.replace("{{context.patientId}}", self.patient_id).replace(ENCOUNTER_TOKEN, "visit"))
            for key, template in self.templates().items()
            if key not in without
        }
        return {
            "hook": "patient-view",
            "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea",
            "fhirServer": BASE,
            "fhirAuthorization": {"access_token": "secret-token", "token_type": "Bearer", "expires_in": 300},
            "context": {"userId": "Practitioner/doc", "patientId": self.patient_id, "encounterId": "visit"},
            "prefetch": filled | prefetch,
        }

    def open_chart(self, **changes):
        return self.post(self.request(**changes))

    def post(self, request):
        return self.send("POST", HOOK_PATH, json=request)

    def answer(self, *items):
        return self.send("POST", f"{HOOK_PATH}/feedback", json={"feedback": items})

    def send(self, method, path, **options):
        if self.signer and "headers" not in options:
            options["headers"] = self.signer.headers(path)

        async def exchange():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(self.app), base_url="http://127.0.0.1") as http:
                return await http.request(method, path, **options)

        return asyncio.run(exchange())


def listed(*resources, **options):
    """An EHR whose FHIR server Glycue may call."""
    return FakeEhr(*resources, fhir_servers=[BASE], **options)


def _day(resource):
    return resource.get("effectiveDateTime") or resource.get("period", {}).get("start", "")


def _tokens(resource):
    return {f"{coding.get('system')}|{coding.get('code')}" for coding in resource.get("code", {}).get("coding", [])}


def feedback(card, reason=None, at="2024-06-01T10:00:00Z", **fields):
    """Accepted, unless there is a reason."""
    item = {"card": card["uuid"], "outcome": "overridden" if reason else "accepted", "outcomeTimestamp": at}
    if reason:
        return item | {"overrideReason": {"reason": {"system": "urn:glycue:override-reason", "code": reason}}} | fields
    return item | {"acceptedSuggestions": [{"id": card["suggestions"][0]["uuid"]}]} | fields


def cards(response):
    assert response.status_code == 200, response.text
    return response.json()["cards"]


def refusal(response, status):
    assert response.status_code == status, response.text
    assert response.json()["resourceType"] == "OperationOutcome"
    return response.json()["issue"][0]["diagnostics"]
