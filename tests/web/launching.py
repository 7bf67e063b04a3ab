"""Glycue and the stand-in EHR on sockets, with a way to spoil what the EHR answers."""

import json
import re
from contextlib import contextmanager
from html import unescape

import httpx

import glycue
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.demo import DEMO_DAY
from glycue.demo.clinic import stand_in_ehr


class Wire(httpx.AsyncHTTPTransport):
    def __init__(self):
        super().__init__()
        self.requests, self.instead, self.grant = [], {}, {}
        """`instead` has, by method and path, a response or an error. `grant` changes the token response."""

    async def handle_async_request(self, request):
        self.requests.append(request)
        if found := self.instead.get(f"{request.method} {request.url.path}"):
            if isinstance(found, Exception):
                raise found
            return found
        answer = await super().handle_async_request(request)
        if request.url.path != "/token" or not answer.is_success:
            return answer
        return httpx.Response(200, json=json.loads(await answer.aread()) | self.grant)


class Site:
    def __init__(self, ehr, wire, http):
        self.ehr, self.wire, self.http, self.glycue = ehr, wire, http, ehr.server.glycue

    def launch_url(self, patient="at-risk", card=""):
        query = {"iss": f"{self.ehr.address}/fhir", "launch": self.ehr.server.launch(patient, card)}
        return str(httpx.URL(f"{self.glycue}/smart/launch", params=query))

    def launch(self, patient="at-risk", card=""):
        return self.http.get(self.launch_url(patient, card))

    def until_callback(self):
        """The address to which the EHR sends the browser back."""
        onward = self.http.get(self.launch_url(), follow_redirects=False).headers["location"]
        return httpx.URL(self.http.get(onward, follow_redirects=False).headers["location"])

    def order(self, opened, test="hba1c"):
        return self.http.post(f"{opened.url}/order", data={"test": test})

    def orders(self, patient="at-risk"):
        return self.ehr.records.of_type(patient, "ServiceRequest")

    def handout(self, patient="at-risk"):
        return text(self.http.get(f"{self.launch(patient).url}/handout"))

    def answer(self, patient="at-risk", accept=None, reason="", card=None):
        """Answers a card in the EHR: accepts the suggestion whose label starts so, or overrides it."""
        [card] = [card] if card else self.ehr.workstation.cards(patient)
        form = {"card": card["uuid"], "reason": reason}
        if accept:
            [form["suggestion"]] = [each["uuid"] for each in card["suggestions"] if each["label"].startswith(accept)]
        chart = self.http.post(f"{self.ehr.address}/chart/{patient}/answer", data=form)
        assert not chart.is_server_error
        return chart

    def report(self, value, patient="at-risk"):
        [order] = self.ehr.records.open_orders(patient)
        self.ehr.records.report(patient, order, value)

    def add(self, *resources, patient="at-risk"):
        for each in resources:
            # The EHR's pages show an entry by its text.
            named = {"code": {"text": "Added"} | each["code"]} if "code" in each else {}
            self.ehr.records.add(patient, each | named | {"subject": {"reference": f"Patient/{patient}"}})


@contextmanager
def site(registration=None, *, is_listed=False, **settings):
    with stand_in_ehr() as ehr, httpx.Client(follow_redirects=True, trust_env=False, timeout=30) as http:
        smart = [ehr.registration.model_dump() | (registration or {})]
        settings |= {"fhir_servers": [ehr.registration.iss]} if is_listed else {}
        app = create_app(
            glycue.Settings(**{"as_of": DEMO_DAY, "smart": smart} | settings), wire := Wire(), open_monitor=True
        )
        with in_background(app) as ehr.server.glycue:
            yield Site(ehr, wire, http)


def text(response, status=200):
    assert response.status_code == status, response.text
    assert response.headers["content-type"].startswith("text/html")
    return " ".join(unescape(re.sub("<[^>]*>", " ", response.text)).split())
