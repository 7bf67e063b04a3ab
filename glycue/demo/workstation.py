"""The stand-in EHR as a clinician sees it. It is a CDS client, and knows Glycue only by its endpoints."""

from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import uuid4

import httpx
from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from glycue.cards.card import Card
from glycue.demo import DEMO_DAY, PATIENTS
from glycue.demo.records import Records
from glycue.demo.smart_server import USER, SmartServer, render
from glycue.fhir_mappers.sources import PATIENT_TOKEN

_RESULTS = {"HbA1c": (6.0, "%"), "fasting glucose": (108, "mg/dL"), "glucose tolerance test": (160, "mg/dL")}
"""What the laboratory's form starts with."""


def _known(patient: str) -> str:
    if patient not in PATIENTS:
        raise HTTPException(404)
    return patient


Patient = Annotated[str, Depends(_known)]
Typed = Annotated[str, Form()]


class Workstation:
    def __init__(self, records: Records, server: SmartServer, http: httpx.Client) -> None:
        self._records, self._server, self._http = records, server, http
        self._unanswered: dict[str, Card] = {}

    def routes(self) -> APIRouter:
        routes = APIRouter()
        routes.get("/")(self.patients)
        routes.get("/chart/{patient}")(self.chart)
        routes.get("/chart/{patient}/app")(self.app)
        routes.post("/chart/{patient}/answer")(self.answer)
        routes.post("/chart/{patient}/result")(self.result)
        return routes

    def hook_request(self, patient: str) -> dict[str, Any]:
        templates = self._service()["prefetch"].items()
        prefetch = {key: self._records.get(patient, link.replace(PATIENT_TOKEN, patient)) for key, link in templates}
        context = {"userId": USER, "patientId": patient}
        return {"hook": "patient-view", "hookInstance": str(uuid4()), "context": context, "prefetch": prefetch}

    def cards(self, patient: str) -> list[Card]:
        cards: list[Card] = self._post("", self.hook_request(patient)).json()["cards"]
        self._unanswered |= {card["uuid"]: card for card in cards}
        return cards

    def patients(self) -> Response:
        return self._page("patients.html", patients=PATIENTS)

    def chart(self, patient: Patient) -> Response:
        return self._page("chart.html", patient=patient, cards=self.cards(patient), results=_RESULTS)

    def app(self, request: Request, patient: Patient, context: str = "") -> Response:
        launch = {"iss": f"{request.base_url}fhir", "launch": self._server.launch(patient, context)}
        return self._page(
            "app.html", patient=patient, url=httpx.URL(f"{self._server.glycue}/smart/launch", params=launch)
        )

    def answer(self, patient: Patient, card: Typed, reason: Typed = "") -> Response:
        """Answers a card: it is overridden for the reason given, or else accepted."""
        if shown := self._unanswered.pop(card, None):
            item: dict[str, Any] = {"card": card, "outcomeTimestamp": datetime.now(UTC).isoformat()}
            if codings := [coding for coding in shown["overrideReasons"] if coding["code"] == reason]:
                item |= {"outcome": "overridden", "overrideReason": {"reason": codings[0]}}
            else:
                [suggestion] = shown["suggestions"]
                self._records.add(patient, suggestion["actions"][0]["resource"] | {"status": "active"})
                item |= {"outcome": "accepted", "acceptedSuggestions": [{"id": suggestion["uuid"]}]}
            self._post("/feedback", {"feedback": [item]})
        return RedirectResponse(f"/chart/{patient}", 303)

    def result(self, patient: Patient, value: Annotated[float, Form(gt=0, lt=10_000)]) -> Response:
        for order in self._records.open_orders(patient)[:1]:
            self._records.report(patient, order, value, _RESULTS[order["code"]["text"]][1])
        return RedirectResponse(f"/chart/{patient}", 303)

    def _service(self) -> Any:
        return self._http.get(f"{self._server.glycue}/cds-services").raise_for_status().json()["services"][0]

    def _post(self, path: str, body: object) -> httpx.Response:
        url = f"{self._server.glycue}/cds-services/{self._service()['id']}{path}"
        return self._http.post(url, json=body).raise_for_status()

    def _page(self, template: str, **values: Any) -> Response:
        return render(template, records=self._records, glycue=self._server.glycue, today=DEMO_DAY, **values)
