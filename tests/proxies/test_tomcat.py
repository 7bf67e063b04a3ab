"""Fetching through a real Tomcat, which refuses a raw "|", and a proxy in it that collapses "//"."""

import json
from collections import Counter
from pathlib import Path
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server

import httpx
import pytest

import glycue
from tests.conftest import need
from tests.fake_ehr import BASE, HOOK_PATH, FakeEhr, cards
from tests.records import hba1c, with_patient
from tests.servers import free_port, listening, serving
from tests.test_third_party_records import SYNTHEA_DAY, read, resources_of

TOMCAT = Path("/usr/share/java/tomcat10-embed-core.jar")
EHR = FakeEhr(page_size=20)


class Unlogged(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def tomcat(tool, tmp_path_factory):
    need(TOMCAT.is_file(), "no Tomcat; install Debian's libtomcat10-embed-java")
    port = free_port()

    def fhir(request, respond):
        found = EHR.get(f"{request['PATH_INFO'][1:]}?{request['QUERY_STRING']}")
        respond("200 OK", [])
        return [json.dumps(found).replace(BASE, f"http://127.0.0.1:{port}").encode()]

    with make_server("127.0.0.1", 0, fhir, handler_class=Unlogged) as upstream:
        upstream.socket.listen(64)
        Thread(target=upstream.serve_forever, daemon=True).start()
        program = tool("java"), "-cp", TOMCAT, Path(__file__).with_name("CollapsingProxy.java")
        arguments = str(port), f"http://127.0.0.1:{upstream.server_port}"
        with listening(port, *program, *arguments, cwd=tmp_path_factory.mktemp("tomcat")) as address:
            yield address
        upstream.shutdown()


def test_both_faults_are_really_there(tomcat):
    EHR.resources, EHR.patient_id = with_patient([hba1c(6.3)]), "p1"

    def search(code):
        return httpx.get(f"{tomcat}/Observation?patient=p1&code={code}", trust_env=False)

    assert search("http:%2F%2Floinc.org|4548-4").status_code == 400
    assert search("http://loinc.org%7C4548-4").json()["total"] == 0
    assert search("http:%2F%2Floinc.org%7C4548-4").json()["total"] == 1


def test_with_no_prefetch_every_synthea_patient_gets_the_card_of_assess(tomcat, data):
    shown = Counter()
    with serving("--as-of", SYNTHEA_DAY, fhir_servers=tomcat, fetch_timeout=60) as server:
        for record in map(read, sorted((data / "fhir" / "synthea").glob("*.gz"))):
            expected = glycue.assess(record, as_of=SYNTHEA_DAY)
            EHR.resources, EHR.patient_id = resources_of(record), expected.patient
            context = {"userId": "Practitioner/1", "patientId": expected.patient}
            request = {"hook": "patient-view", "hookInstance": "1", "context": context, "fhirServer": tomcat}
            found = cards(server.http.post(HOOK_PATH, json=request))
            assert _words(found) == _words(expected.cards)
            shown.update(card["source"]["topic"]["code"] == "glycuePrediabetes" for card in found)
        assert server.events("sources not read in full") == []
    assert shown == {False: 31, True: 41}


def _words(found):
    return [(card["summary"], card["detail"]) for card in found]
