"""The stand-in EHR as a clinician sees it. It is a CDS client, and knows Glycue only by its endpoints."""

from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import uuid4

import httpx
from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from glycue.cards.card import Card
from glycue.demo import DEMO_DAY, PATIENTS
from glycue.demo.records import DIABETES_TYPES, RESULTS, Records
from glycue.demo.smart_server import USER, SmartServer, render
from glycue.fhir_mappers.sources import PATIENT_TOKEN


def _known(patient: str) -> str:
    if patient not in PATIENTS:
        raise HTTPException(404)
    return patient


Patient = Annotated[str, Depends(_known)]
Typed = Annotated[str, Form()]


def _to_chart(patient: str, *, is_stale: bool = False) -> Response:
    return RedirectResponse(f"/chart/{patient}" + "?stale=true" * is_stale, 303)


class Workstation:
    """The pages of the stand-in EHR."""

    def __init__(self, records: Records, server: SmartServer, http: httpx.Client) -> None:
        self._records, self._server, self._http = records, server, http
        self._unanswered: dict[str, dict[str, tuple[Card, int]]] = {}
        """By patient and id, each open card, and how many entries the chart had when it was drawn."""

    def routes(self) -> APIRouter:
        routes = APIRouter()
        routes.get("/")(self.patients)
        routes.get("/chart/{patient}")(self.chart)
        routes.get("/chart/{patient}/app")(self.app)
        routes.post("/chart/{patient}/answer")(self.answer)
        routes.post("/chart/{patient}/result")(self.result)
        routes.post("/chart/{patient}/diagnosis")(self.diagnosis)
        return routes

    def hook_request(self, patient: str) -> dict[str, Any]:
        templates = self._service()["prefetch"].items()
        prefetch = {key: self._records.get(patient, link.replace(PATIENT_TOKEN, patient)) for key, link in templates}
        context = {"userId": USER, "patientId": patient}
        return {"hook": "patient-view", "hookInstance": str(uuid4()), "context": context, "prefetch": prefetch}

    def cards(self, patient: str) -> list[Card]:
        entries = len(self._records.by_patient[patient])
        cards: list[Card] = self._post("", self.hook_request(patient)).json()["cards"]
        self._unanswered.setdefault(patient, {}).update({card["uuid"]: (card, entries) for card in cards})
        return cards

    def patients(self) -> Response:
        return self._page("patients.html", patients=PATIENTS)

    def chart(self, patient: Patient, stale: bool = False) -> Response:
        cards = self.cards(patient)
        return self._page(
            "chart.html", patient=patient, cards=cards, stale=stale, results=RESULTS, types=DIABETES_TYPES
        )

    def app(self, request: Request, patient: Patient, context: str = "") -> Response:
        launch = {"iss": f"{request.base_url}fhir", "launch": self._server.launch(patient, context)}
        return self._page(
            "app.html", patient=patient, url=httpx.URL(f"{self._server.glycue}/smart/launch", params=launch)
        )

    def answer(self, patient: Patient, card: Typed, suggestion: Typed = "", reason: Typed = "") -> Response:
        """Answers a card: one suggestion is accepted, or it is overridden for a reason."""
        # One answer ends every open card of the patient, in whichever tab. So does a change to the chart.
        shown, entries = self._unanswered.pop(patient, {}).get(card, ({}, 0))
        item: dict[str, Any] = {"card": card, "outcomeTimestamp": datetime.now(UTC).isoformat()}
        if entries != len(self._records.by_patient[patient]):
            return _to_chart(patient, is_stale=True)
        if chosen := [each for each in shown.get("suggestions", ()) if each["uuid"] == suggestion]:
            self._records.sign(patient, chosen[0]["actions"][0]["resource"])
            item |= {"outcome": "accepted", "acceptedSuggestions": [{"id": suggestion}]}
        elif codings := [coding for coding in shown["overrideReasons"] if coding["code"] == reason]:
            item |= {"outcome": "overridden", "overrideReason": {"reason": codings[0]}}
        else:
            raise HTTPException(400, "Choose a suggestion, or a reason to override the card.")
        self._post("/feedback", {"feedback": [item]})
        return _to_chart(patient)

    def result(self, patient: Patient, order: Typed, value: Annotated[float, Form(gt=0, lt=10_000)]) -> Response:
        if found := [each for each in self._records.open_orders(patient) if each["id"] == order]:
            self._records.report(patient, found[0], value)
        return _to_chart(patient, is_stale=not found)

    def diagnosis(self, patient: Patient, code: Typed) -> Response:
        if code not in DIABETES_TYPES:
            raise HTTPException(400, "Choose the type of diabetes.")
        if found := self._records.provisional(patient):
            self._records.confirm(found[0], code)
        return _to_chart(patient, is_stale=not found)

    async def problem(self, request: Request, error: Exception) -> Response:
        """A page that says what went wrong. The FHIR API keeps its JSON."""
        known = error if isinstance(error, HTTPException) else HTTPException(400, "A field is missing or not valid.")
        if request.url.path.startswith("/fhir/"):
            return await http_exception_handler(request, known)
        page = self._page("problem.html", problem=known)
        page.status_code = known.status_code
        return page

    def _service(self) -> Any:
        return self._http.get(f"{self._server.glycue}/cds-services").raise_for_status().json()["services"][0]

    def _post(self, path: str, body: object) -> httpx.Response:
        url = f"{self._server.glycue}/cds-services/{self._service()['id']}{path}"
        return self._http.post(url, json=body).raise_for_status()

    def _page(self, template: str, **values: Any) -> Response:
        return render(template, records=self._records, glycue=self._server.glycue, today=DEMO_DAY, **values)
