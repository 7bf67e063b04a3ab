import json
import logging
import os
import time
from pathlib import Path
from urllib.parse import parse_qsl

import httpx
import jwt
import pytest

import glycue
from glycue.cds.app import create_app
from glycue.ehr.private_keys import write_key_pair
from glycue.ehr.smart import Grant, challenge
from tests.fake_ehr import BASE, FakeEhr, cards
from tests.records import bmi
from tests.web.launching import site, text

CONFIGURATION = "GET /fhir/.well-known/smart-configuration"


@pytest.fixture
def here():
    with site() as running:
        yield running


def asked(here, url=None):
    return httpx.URL(here.http.get(url or here.launch_url(), follow_redirects=False).headers["location"]).params


def test_the_challenge_is_that_of_rfc_7636():
    assert challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk") == "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def test_each_launch_has_its_own_state_and_challenge_and_asks_for_little(here):
    first, second = asked(here), asked(here)
    assert all(first[name] != second[name] and len(first[name]) >= 43 for name in ("state", "code_challenge"))
    scopes = first["scope"].split()
    assert {"launch", "patient/Observation.rs", "patient/ServiceRequest.c"} <= set(scopes)
    assert not any("*" in scope or "offline" in scope for scope in scopes)


def test_a_server_of_smart_1_is_asked_in_its_own_scopes(here):
    endpoints = {"authorization_endpoint": "/authorize?tenant=7", "token_endpoint": "/token"}
    here.wire.instead[CONFIGURATION] = httpx.Response(200, json=endpoints)
    query = asked(here)
    assert {"patient/Observation.read", "patient/ServiceRequest.write"} <= set(query["scope"].split())
    assert query["tenant"] == "7"


def test_a_standalone_launch_asks_the_ehr_for_a_patient(here):
    query = asked(here, f"{here.glycue}/smart/launch?iss={here.ehr.address}/fhir/")
    assert "launch" not in query
    assert query["scope"].split()[0] == "launch/patient"


@pytest.mark.parametrize("ending", ["/other", "/fhir/../other", "/fhir2", "@localhost:1/fhir", ""])
def test_an_unlisted_issuer_is_never_called(here, ending):
    answer = here.http.get(f"{here.glycue}/smart/launch", params={"iss": here.ehr.address + ending, "launch": "1"})
    assert "not registered with Glycue" in text(answer, 403)
    assert here.wire.requests == []


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (httpx.Response(404), "answered 404"),
        (httpx.Response(200, text="<html>"), "did not answer as SMART requires"),
        (httpx.Response(200, json={"authorization_endpoint": "javascript:1", "token_endpoint": "/t"}), "not https"),
        (httpx.ConnectError(""), "ConnectError"),
    ],
)
def test_a_broken_configuration_is_named(here, answer, said):
    here.wire.instead[CONFIGURATION] = answer
    assert said in text(here.launch(), 502)


def test_a_callback_works_once_and_only_in_its_own_browser(here):
    back = here.until_callback()
    assert "did not start in this browser" in text(httpx.get(back, trust_env=False), 403)
    assert "Rosa Demo" in text(here.http.get(back))
    assert "used already" in text(here.http.get(back), 400)
    assert sum(request.url.path == "/token" for request in here.wire.requests) == 1


def test_the_ehrs_error_is_explained_and_not_repeated(here):
    back = here.until_callback().copy_remove_param("code")
    answer = here.http.get(back.copy_merge_params({"error": "access_denied", "error_description": "Call 555"}))
    assert "Access was refused" in text(answer, 403)
    assert "555" not in answer.text


@pytest.mark.parametrize(
    ("error", "logged"), [("invalid_scope",) * 2, ("invalid_client",) * 2, ("Rosa Demo, 555", "other"), ("", "none")]
)
def test_a_failed_launch_logs_the_oauth_error_code_and_nothing_else(here, error, logged, caplog):
    said = {"error": error, "error_description": "Call 555"}
    here.http.get(here.until_callback().copy_remove_param("code").copy_merge_params(said))
    here.wire.instead["POST /token"] = httpx.Response(400, json=said)
    here.launch()
    failures = [record for record in caplog.records if record.message == "launch failed"]
    assert [record.oauth_error for record in failures] == [logged] * 2
    assert not any("555" in record.cause for record in failures)


@pytest.mark.parametrize(
    ("grant", "status", "said"),
    [
        ({"patient": None}, 400, "named no patient"),
        ({"patient": "../Patient"}, 400, "named no patient"),
        ({"access_token": "a\nb"}, 502, "did not answer as SMART requires"),
        ({"expires_in": 0}, 403, "has expired"),
        ({"expires_in": "-Infinity"}, 403, "has expired"),
        ({"expires_in": "300"}, 200, "Rosa Demo"),
        (
            {"id_token": jwt.encode({"fhirUser": "https://x/Patient/1"}, jwt.Key.load("k" * 32, "HS256"))},
            403,
            "for clinicians",
        ),
        ({"id_token": jwt.encode({"profile": "Patient/1"}, jwt.Key.load("k" * 32, "HS256"))}, 403, "for clinicians"),
        ({"id_token": None, "fhirUser": "RelatedPerson/1"}, 403, "for clinicians"),
        ({"encounter": {"id": 1}}, 200, "Rosa Demo"),
        ({"scope": ["launch"]}, 502, "$.scope"),
        ({"id_token": "not a token"}, 200, "Rosa Demo"),
    ],
)
def test_token_responses(here, grant, status, said):
    here.wire.grant = grant
    assert said in text(here.launch(), status)


def test_a_session_ends_with_its_token(here, monkeypatch):
    here.wire.grant = {"expires_in": 300}
    opened, later = here.launch(), time.time() + 301
    kept = {"Cookie": opened.request.headers["cookie"]}
    monkeypatch.setattr(time, "time", lambda: later)
    assert "has expired" in text(here.http.get(opened.url, headers=kept), 403)


@pytest.mark.parametrize(
    ("scope", "may"),
    [
        ("patient/ServiceRequest.c", True),
        ("launch user/*.cruds", True),
        ("patient/*.*", True),
        ("patient/ServiceRequest.write", True),
        ("patient/ServiceRequest.rs patient/Observation.c", False),
        ("patient/*.read", False),
        ("patient/ServiceRequest.u", False),
        ("", False),
    ],
)
def test_which_scopes_allow_an_order(scope, may):
    assert Grant("token", scope=scope).may_order is may


def test_an_address_alone_opens_nothing_and_no_secret_is_kept_or_logged(here, caplog):
    with caplog.at_level(logging.INFO, "glycue"):
        opened = here.launch()
    assert "did not start in this browser" in text(httpx.get(opened.url, trust_env=False), 403)
    store = Path(os.environ["GLYCUE_DATABASE_URL"].removeprefix("sqlite:///"))
    kept = b"".join(file.read_bytes() for file in store.parent.glob(f"{store.name}*")).decode("latin-1")
    logged = str([vars(record) for record in caplog.records if record.name == "glycue"])
    assert "app_sessions" in kept
    assert "/smart/callback" in logged
    [token] = here.ehr.server.tokens
    for secret in (token, "at-risk", opened.url.path.rpartition("/")[2]):
        assert secret not in kept + logged
    assert token not in opened.text + str(list(here.http.cookies.values()))


def test_a_confidential_app_signs_for_its_token(tmp_path):
    public = json.loads(write_key_pair(tmp_path / "key.json").read_text())["keys"][0]
    with site({"key_file": tmp_path / "key.json"}) as here:
        assert "Rosa Demo" in text(here.launch())
    [request] = [each for each in here.wire.requests if each.method == "POST"]
    assertion = dict(parse_qsl(request.content.decode()))["client_assertion"]
    claims = jwt.decode(assertion, jwt.PyJWK(public), audience=str(request.url))
    assert claims["iss"] == claims["sub"] == "glycue-demo"


def test_a_key_that_cannot_be_read_stops_the_start(tmp_path):
    with pytest.raises(glycue.SettingsError, match="key_file"):
        create_app(glycue.Settings(smart=[{"iss": BASE, "client_id": "c", "key_file": tmp_path / "none"}]))


def test_silent_mode_gives_no_advice():
    with site(silent=True) as here:
        assert "silent mode" in text(here.launch(), 403)


def test_only_the_ehr_may_frame_the_app():
    with site({"frame_ancestors": ["https://desk.example.org"]}) as here:
        policy = here.launch().headers["content-security-policy"]
    assert policy.endswith(f"frame-ancestors 'self' {here.ehr.address} https://desk.example.org")


@pytest.mark.parametrize(("iss", "linked"), [(f"{BASE}/", True), ("https://other.example.org/fhir", False)])
def test_the_card_links_to_the_app_where_it_is_registered(iss, linked):
    [card] = cards(FakeEhr(bmi(34), smart=[{"iss": iss, "client_id": "c"}]).open_chart())
    expected = {"url": "http://127.0.0.1/smart/launch", "type": "smart", "appContext": card["uuid"]}
    assert [expected.items() <= link.items() for link in card.get("links", ())] == [True] * linked
