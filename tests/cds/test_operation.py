"""`glycue serve` as real processes, with things going wrong around it."""

import asyncio
import json
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

import httpx
import psutil
import pytest
from fastapi import FastAPI, Request, Response
from prometheus_client.parser import text_string_to_metric_families

from glycue.cds.observability import JsonLines
from glycue.cds.server import in_background
from glycue.cds.service import Service
from tests.cli.test_commands import output, run
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, feedback, refusal
from tests.records import TODAY, bmi, bundle, glucose, outcome, patient, prescription
from tests.servers import serving, until
from tests.signing import Signer

FEEDBACK_PATH, AS_OF = f"{HOOK_PATH}/feedback", ("--as-of", TODAY)
EHR = FakeEhr(bmi(34))
REQUEST = json.dumps(EHR.request())


def open_chart(server, patient_id="p1", **options):
    return server.http.post(HOOK_PATH, content=REQUEST.replace("p1", patient_id), **options)


def test_a_settings_file_on_loopback(tmp_path):
    (tmp_path / "glycue.toml").write_text('ehr = "epic"')
    with serving("--config", tmp_path / "glycue.toml", *AS_OF) as server:
        assert cards(open_chart(server))[0]["selectionBehavior"] == "any"
        assert {each.laddr.ip for each in psutil.Process(server.process.pid).net_connections()} == {"127.0.0.1"}
        # As nginx forwards it by default.
        with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as proxy:
            proxy.sendall(b"GET /cds-services HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
            assert b" 403 " in proxy.recv(100)


@pytest.mark.parametrize(
    ("host", "variables", "message"),
    [
        ("0.0.0.0", {}, "only on loopback"),
        ("", {}, "only on loopback"),
        ("127.0.0.1", {"GLYCUE_PUBLIC_URL": "https://glycue.example.org"}, "go together"),
        ("127.0.0.1", {"GLYCUE_DATABASE_URL": "sqlite://"}, "in memory"),
        ("127.0.0.1", {"GLYCUE_DATABASE_URL": "postgresql://glycue:SECRET@127.0.0.1:{port}/x"}, "cannot be used"),
    ],
)
def test_it_will_not_start(host, variables, message, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(port=deaf.getsockname()[1]))
        done = run("serve", "--host", host, "--port", 0)
    assert (done.returncode, message in done.stderr, "SECRET" in done.stderr) == (1, True, False)


def test_kill_9_under_load_loses_no_acknowledged_feedback(database_url):
    acknowledged, patients, killed = [], count(), Event()

    def clinician():
        while not killed.is_set():
            with suppress(httpx.TransportError):
                [card] = cards(open_chart(server, patient_id := f"q{next(patients)}"))
                server.http.post(FEEDBACK_PATH, json={"feedback": [feedback(card, "later")]}).raise_for_status()
                acknowledged.append(patient_id)

    with serving(*AS_OF, workers=2, database_url=database_url) as server, ThreadPoolExecutor(8) as pool:
        clinicians = [pool.submit(clinician) for _ in range(8)]
        try:
            until(lambda: len(acknowledged) > 60)
            server.workers()[0].kill()
            until(lambda: len(acknowledged) > 160)
            server.kill()
        finally:
            killed.set()
    for each in clinicians:
        each.result()
    with serving(*AS_OF, database_url=database_url) as server:
        assert [patient_id for patient_id in acknowledged if cards(open_chart(server, patient_id))] == []
        assert cards(open_chart(server, "new"))


def test_two_workers_share_their_counts_and_the_tokens_they_have_seen():
    signer = Signer()
    settings, scraper = signer.settings() | {"metrics_token": "m" * 32}, {"Authorization": f"Bearer {'m' * 32}"}
    with serving(*AS_OF, workers=2, **settings) as server, ThreadPoolExecutor(8) as pool:
        statuses = Counter()
        while len({line["pid"] for line in server.events("request")}) < 2 or statuses[200] < 5:
            headers = signer.headers(HOOK_PATH)
            once = list(pool.map(lambda own: open_chart(server, headers=own).status_code, [headers] * 8))
            assert sorted(once) == [200] + [401] * 7
            statuses.update(once)
        until(lambda: len(server.events("request")) == statuses.total())
        for _ in range(6):
            families = text_string_to_metric_families(server.http.get("/metrics", headers=scraper).text)
            found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
            totals = {name: x for (name, *labels), x in found.items() if {"shown", "replayed"} & set(labels)}
            assert totals == {"glycue_assessments_total": statuses[200], "glycue_refusals_total": statuses[401]}
            assert found["glycue_request_seconds_count", HOOK_PATH] == statuses.total()


def test_a_database_restart(postgres):
    signer = Signer()

    def call(path=HOOK_PATH, body=None):
        return server.http.post(path, json=body or json.loads(REQUEST), headers=signer.headers(path))

    with serving(*AS_OF, workers=2, database_url=postgres.new_database(), **signer.settings()) as server:
        [card] = cards(call())
        answer = {"feedback": [feedback(card, "later")]}
        postgres.stop()
        try:
            for response in (call(), call(FEEDBACK_PATH, answer), server.http.get("/readyz")):
                refusal(response, 503)
            assert server.http.get("/healthz").status_code == 200
        finally:
            postgres.start()
        assert call(FEEDBACK_PATH, answer).status_code == 200
        assert [cards(call()) for _ in range(6)] == [[]] * 6
        # This time no call finds it down, so each worker's connections are dead without its knowing.
        postgres.stop()
        postgres.start()
        assert [cards(call()) for _ in range(6)] == [[]] * 6
        assert server.http.get("/readyz").status_code == 200


def test_a_database_that_hangs(postgres):
    with serving(*AS_OF, database_url=postgres.new_database()) as server:
        assert cards(open_chart(server))
        postmaster = psutil.Process(int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]))
        frozen = [postmaster, *postmaster.children()]
        try:
            for process in frozen:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            refusal(open_chart(server), 503)
        finally:
            for process in frozen:
                with suppress(psutil.NoSuchProcess):
                    process.resume()
        assert cards(open_chart(server))


class FhirServer:
    """Its search for diagnoses does what `fault` says."""

    def __init__(self, ehr=EHR):
        self.fault, self.asked, self.released, self.app = None, Event(), Event(), FastAPI()

        @self.app.get("/{path:path}")
        async def read(path: str, request: Request):
            if path == "Condition" and self.fault:
                self.asked.set()
                if self.fault == "500":
                    return Response(f"No patient {ehr.patient_id}", 500)
                if self.fault == "endless":
                    following = request.url.include_query_params(page=int(request.query_params.get("page", 0)) + 1)
                    return bundle(link=[{"relation": "next", "url": str(following)}])
                await asyncio.to_thread(self.released.wait, 30)
            return ehr.get(f"{path}?{request.url.query}")


def test_a_fhir_server_that_is_slow_fails_or_pages_for_ever():
    fhir = FhirServer()
    with in_background(fhir.app) as base, serving(*AS_OF, fhir_servers=base) as server:
        request = json.loads(REQUEST) | {"prefetch": None, "fhirServer": base}
        for fhir.fault, why in (
            ("slow", "did not finish within 2 s"),
            ("500", "answered 500"),
            ("endless", "past 100"),
        ):
            assert why in refusal(server.http.post(HOOK_PATH, json=request), 412)
            fhir.fault = None
            assert cards(server.http.post(HOOK_PATH, json=request))
        fhir.released.set()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_call_under_way_is_finished_on_shutdown(workers):
    fhir = FhirServer()
    fhir.fault = "slow"
    with (
        in_background(fhir.app) as base,
        serving(*AS_OF, workers=workers, fhir_servers=base, fetch_timeout=30) as server,
        ThreadPoolExecutor() as pool,
    ):
        call = pool.submit(
            server.http.post, HOOK_PATH, json=json.loads(REQUEST) | {"prefetch": None, "fhirServer": base}
        )
        assert fhir.asked.wait(30)
        server.process.terminate()
        until(lambda: "Waiting for connections to close" in server.log)
        fhir.released.set()
        assert cards(call.result())
        assert server.process.wait(30) in {0, -signal.SIGTERM}


def test_the_logs_of_a_full_run_hold_no_id_name_value_or_token(postgres):
    me = {"subject": {"reference": "Patient/ZZpatient"}}
    person = patient(
        id="ZZpatient", name=[{"family": "ZZname"}], birthDate="1961-07-23", identifier=[{"value": "ZZmrn"}]
    )
    chart = [person, bmi(34.5678, id="ZZresult", **me), glucose(271.828, **me), prescription("metformin ZZdrug", **me)]
    ehr, signer, tokens = FakeEhr(*chart, patient_id="ZZpatient"), Signer(), []
    fhir = FhirServer(ehr)

    def send(body, path=HOOK_PATH, **claims):
        tokens.append(signer.token(path, sub="ZZclient", **claims))
        return server.http.post(
            f"{path}?patient=ZZpatient", json=body, headers={"Authorization": f"Bearer {tokens[-1]}"}
        )

    url = postgres.new_database().replace("postgres@", "postgres:ZZpassword@")
    with (
        in_background(fhir.app) as base,
        serving(*AS_OF, workers=2, database_url=url, **signer.settings(fhir_servers=[base])) as server,
    ):
        context = {"userId": "Practitioner/ZZdoctor", "patientId": "ZZpatient", "encounterId": "ZZvisit"}
        request = ehr.request() | {
            "context": context,
            "fhirServer": base,
            "fhirAuthorization": {"access_token": "ZZtoken"},
        }
        [card] = cards(send(request))
        answers = [
            feedback(card, "ZZreason", overrideReasons={"userComment": "ZZcomment"}),
            {"card": "ZZ", "outcome": "accepted"},
        ]
        statuses = [
            send(request | {"prefetch": None}),
            send(request | {"prefetch": request["prefetch"] | {"bodySize": outcome() | {"id": "ZZfault"}}}),
            send({"feedback": answers}, FEEDBACK_PATH),
            send({"feedback": [{"outcome": "ZZ"}]}, FEEDBACK_PATH),
            send(request | {"context": {"patientId": ["ZZpatient"]}}),
            send(request | {"hook": "ZZhook"}),
            send(request | {"fhirServer": "https://example.org/ZZserver"}),
            send(request, exp=1),
            send(request, "/Patient/ZZpatient"),
        ]
        fhir.fault = "500"
        statuses.append(send(request | {"prefetch": {"glucose": None}}))
        # The server's own error then quotes the row.
        postgres.sql("ALTER TABLE assessments ADD CHECK (patient = '') NOT VALID", url)
        statuses.append(send(request))
        until(lambda: server.events("assessment not recorded"))
        server.process.terminate()
        server.process.wait(30)
        log, logged = server.log, len(server.events("request"))
    assert [each.status_code for each in statuses] == [200, 200, 200, 400, 400, 400, 403, 401, 404, 412, 200]
    assert logged == 1 + len(statuses)
    secrets = [
        "ZZ",
        "34.5678",
        "271.828",
        "1961-07",
        "metformin",
        *(part for token in tokens for part in token.split(".")),
    ]
    assert [secret for secret in secrets if secret in log] == []


def test_a_fault_of_our_own_is_a_500_that_is_logged_without_its_message(monkeypatch, caplog):
    monkeypatch.setattr(Service, "describe", lambda _: {}["ZZpatient"])
    assert "ZZ" not in refusal(EHR.send("GET", "/cds-services"), 500)
    [line] = (json.loads(JsonLines().format(record)) for record in caplog.records if record.exc_info)
    assert (line["error"], "discovery" in str(line["where"]), "ZZ" in str(line)) == ("KeyError", True, False)


def test_check_prints_each_query_whole_and_finds_what_is_wrong(tmp_path):
    signer = Signer()
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [signer.jwk]}))
    (site := tmp_path / "site.toml").write_text(
        f'ehr = "epic"\npublic_url = "{signer.public_url}"\n[[issuers]]\niss = "{signer.iss}"\njwks_file = "keys.json"'
    )
    for test in ("hba1c", "fasting_glucose", "ogtt"):
        done = run("check", site)
        assert (done.returncode, done.stdout.count("FAILED"), f"orders.{test}" in done.stdout) == (1, 1, True)
        site.write_text(f'{site.read_text()}\n[orders.{test}]\nsystem = "urn:site"\ncode = "{test}"')
    said = output("check", site)
    assert all(f"\n{key}\n{query}\n" in said for key, query in FakeEhr(ehr="epic").templates().items())
    assert f"\n{signer.public_url}{HOOK_PATH}\n" in said
    (tmp_path / "keys.json").write_text("-----BEGIN PUBLIC KEY-----")
    done = run("check", "--config", site)
    assert (done.returncode, "FAILED  The keys" in done.stdout, "not a JWK Set" in done.stdout) == (1, True, True)


def test_check_finds_local_codes_that_no_ehr_would_send(tmp_path):
    signer = Signer()
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [signer.jwk]}))
    entry = '\n[[local_codes]]\nsystem = "{}"\ncode = "GLUF"\nconcept = "fasting_glucose"'.format
    (site := tmp_path / "site.toml").write_text(
        f'public_url = "{signer.public_url}"\n[[issuers]]\niss = "{signer.iss}"\njwks_file = "keys.json"'
        + entry("local")
    )
    done = run("check", site)
    assert (done.returncode, "FAILED  The local codes of fasting_glucose" in done.stdout) == (1, True)
    site.write_text(site.read_text() + entry("urn:site:lab"))
    assert "local codes" not in output("check", site)
