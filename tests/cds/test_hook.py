"""The service as a CDS client sees it, with prefetch alone."""

import json
import logging

import pytest

import glycue
from glycue.cds.app import MOST_BODY_BYTES
from glycue.cds.observability import JsonLines
from tests.fake_ehr import HOOK_PATH, FakeEhr, cards, refusal
from tests.records import bmi, bundle, condition, hba1c, outcome, patient

SANDBOX = "https://sandbox.cds-hooks.org"


@pytest.fixture(scope="module")
def ehr():
    return FakeEhr(bmi(34))


def test_disc_1_to_3_discovery(ehr):
    services = ehr.send("GET", "/cds-services").json()["services"]
    assert [service["hook"] for service in services] == ["order-select", "order-sign", "patient-view"]
    for service in services:
        assert service["id"] == "diabetes-screening"
        assert all(service[field] for field in ("title", "description", "usageRequirements"))
        assert service["prefetch"]["patient"] == "Patient/{{context.patientId}}"


def test_the_official_sandbox_which_keeps_one_service_for_each_address_keeps_the_charts(ehr):
    kept = {service["id"]: service for service in ehr.send("GET", "/cds-services").json()["services"]}
    assert kept["diabetes-screening"]["hook"] == "patient-view"


def test_req_5_nothing_to_say_is_an_empty_list():
    assert FakeEhr(bmi(34), hba1c(5.2)).open_chart().json() == {"cards": []}


def test_json_5_unknown_fields_are_passed_over(ehr):
    assert cards(ehr.post(ehr.request(somethingElse=7) | {"extension": {"com.example": 1}}))


def test_req_6_an_unknown_service_or_hook(ehr):
    refusal(ehr.send("POST", "/cds-services/other", json=ehr.request()), 404)
    assert "patient-view" in refusal(ehr.post(ehr.request() | {"hook": "encounter-start"}), 400)
    assert ehr.send("GET", HOOK_PATH).headers["allow"] == "POST"


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'{"hook": "SECRET',
        b'["SECRET"]',
        b'{"hook": "patient-view", "SECRET": 1}',
        b'{"hook": "patient-view", "hookInstance": "1", "context": {"patientId": ["SECRET"]}}',
        b'{"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "SECRET/../x"}}',
        b'{"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "SECRET,2"}}',
        b'{"hook": "patient-view", "hookInstance": "1", "context": {"patientId": ".."}}',
        b'{"hook": "SECRET", "hookInstance": "1", "context": {"patientId": "1"}}',
        b'{"hook": "SECRET\xff", "hookInstance": "1", "context": {"patientId": "1"}}',
        pytest.param(b'{"SECRET":' + b"[" * 200_000, id="deep nesting"),
    ],
)
def test_req_6_a_bad_body_gets_a_400_that_echoes_nothing(ehr, body):
    assert "SECRET" not in refusal(ehr.send("POST", HOOK_PATH, content=body), 400)


def test_a_body_over_the_limit_is_refused_unread(ehr):
    sent = 0

    async def endless():
        nonlocal sent
        for _ in range(100):
            sent += 2**20
            yield b" " * 2**20

    announced = {"Content-Length": str(MOST_BODY_BYTES + 1)}
    assert "32 MB" in refusal(ehr.send("POST", HOOK_PATH, content=endless(), headers=announced), 413)
    assert sent == 0
    refusal(ehr.send("POST", HOOK_PATH, content=endless()), 413)
    assert sent == MOST_BODY_BYTES + 2**20


def test_ctx_4_a_patient_id_with_its_type(ehr):
    assert cards(ehr.post(ehr.request() | {"context": {"patientId": "Patient/p1"}}))


@pytest.mark.parametrize("user", ["Patient/p1", "RelatedPerson/7", "https://ehr.example.org/fhir/Patient/p1"])
def test_ctx_1_a_lay_user_gets_no_clinicians_card(ehr, user):
    assert cards(ehr.post(ehr.request() | {"context": {"patientId": "p1", "userId": user}})) == []


@pytest.mark.parametrize("key", ["patient", "conditions", "hba1c"])
def test_pre_7_a_missing_required_key_is_not_taken_for_no(ehr, key):
    why = refusal(ehr.open_chart(without=[key]), 412)
    assert f'no key "{key}"' in why
    assert "fhir_servers" in why


@pytest.mark.parametrize("key", ["patient", "conditions", "hba1c"])
@pytest.mark.parametrize(
    "value",
    [outcome(), outcome("warning"), {}, [], "", {"response": {"status": "404"}}, {"resourceType": "Parameters"}],
)
def test_pre_5_an_operation_outcome_or_junk_is_not_taken_for_no(ehr, key, value):
    refusal(ehr.open_chart(**{key: value}), 412)


def test_epic_1_a_key_filled_by_the_wrong_query(ehr):
    diagnoses = bundle(link=[{"relation": "self", "url": "https://ehr.example.org/fhir/Condition?patient=p1"}])
    assert cards(ehr.open_chart(conditions=diagnoses))
    assert "other than Observation" in refusal(ehr.open_chart(hba1c=diagnoses), 412)
    assert "other than Condition" in refusal(ehr.open_chart(conditions=patient()), 412)


@pytest.mark.parametrize("note", ["cut \ud83d", "\ude00", "whole \U0001f600", "a backslash \\ud83d"])
def test_json_5_half_an_emoji_in_a_note_fails_nothing(ehr, note):
    request = ehr.request(conditions=bundle(condition("R73.03", note=[{"text": note}])))
    [card] = cards(ehr.send("POST", HOOK_PATH, content=json.dumps(request)))
    assert "Prediabetes" in card["summary"]
    assert glycue.assess(request).decision == "recommend"


def test_v1_3_null_is_known_to_be_empty(ehr):
    [card] = cards(ehr.open_chart(conditions=None, hba1c=None, orders=None))
    assert "Not read" not in card["detail"]
    refusal(ehr.open_chart(patient=None), 412)


def test_v1_3_a_search_cut_short_without_a_next_link(ehr):
    assert "only some" in refusal(ehr.open_chart(conditions=bundle(condition("I10"), total=40)), 412)


def test_v1_4_values_wrapped_as_before_1_0(ehr):
    request = ehr.request()
    request["prefetch"] = {
        key: {"response": {"status": "200 OK"}, "resource": value} for key, value in request["prefetch"].items()
    }
    assert cards(ehr.post(request))


def test_pre_9_a_patient_other_than_the_contexts_is_not_scored(ehr):
    refusal(ehr.open_chart(patient=patient(id="p2")), 412)


def test_epic_1_resources_under_other_keys_are_read_but_prove_no_absence(ehr):
    assert cards(ehr.open_chart(without=["conditions"], problems=bundle(condition("E11.9")))) == []
    refusal(ehr.open_chart(without=["conditions"], problems=bundle()), 412)
    assert cards(ehr.open_chart(without=["patient"], Patient=patient()))


def test_the_results_that_are_required_are_those_of_the_chosen_test():
    sickle_cell = FakeEhr(bmi(34), condition("D57.1"))
    assert cards(sickle_cell.open_chart(hba1c=outcome()))
    assert "glucose results" in refusal(sickle_cell.open_chart(glucose=outcome()), 412)


def test_a_failed_optional_source_is_named_on_the_card(ehr):
    [card] = cards(ehr.open_chart(glucose=outcome(), without=["orders", "familyHistory"]))
    assert "**Not read in full:** glucose results, orders, family history." in card["detail"]


def test_a_diabetic_result_is_shown_if_other_results_are_unread_but_not_if_the_diagnoses_are():
    ehr = FakeEhr(hba1c(9))
    [card] = cards(ehr.open_chart(glucose=outcome()))
    assert card["indicator"] == "warning"
    assert "**Not read in full:** glucose results." in card["detail"]
    assert "diagnoses" in refusal(ehr.open_chart(conditions=outcome()), 412)


def test_a_failed_search_for_body_size_still_gives_a_card_that_names_it(ehr):
    [card] = cards(ehr.open_chart(bodySize=outcome()))
    assert "**Not read in full:**" in card["detail"]


def test_a_failure_that_no_card_can_name_is_logged_without_patient_data(caplog):
    with caplog.at_level(logging.DEBUG):
        assert cards(FakeEhr(hba1c(5.2)).open_chart(bodySize=outcome())) == []
    lines = "\n".join(map(JsonLines().format, caplog.records))
    assert "bodySize" in lines
    assert "p1" not in lines
    assert "secret-token" not in lines


def preflight(ehr, origin):
    asks = {"Method": "POST", "Headers": "authorization, content-type", "Private-Network": "true"}
    headers = {"Origin": origin} | {f"Access-Control-Request-{name}": value for name, value in asks.items()}
    return ehr.send("OPTIONS", HOOK_PATH, headers=headers)


def test_cors_2_no_origin_is_allowed_by_default(ehr):
    assert "access-control-allow-origin" not in preflight(ehr, SANDBOX).headers


@pytest.mark.parametrize("settings", [{}, {"ehr": "sandbox"}])
def test_the_origin_of_a_self_built_sandbox_is_logged_when_refused(settings, caplog):
    ehr, origin = FakeEhr(**settings), "http://localhost:8080"
    preflight(ehr, origin)
    ehr.send("GET", "/cds-services", headers={"Origin": origin})
    assert [record.origin for record in caplog.records if record.levelname == "WARNING"] == [origin] * 2
    assert all("cors_origins" in record.cause for record in caplog.records if record.levelname == "WARNING")


def test_a_listed_origin_is_not_logged(caplog):
    assert preflight(FakeEhr(ehr="sandbox"), SANDBOX).is_success
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []


@pytest.mark.parametrize("settings", [{"ehr": "sandbox"}, {"cors_origins": [f"{SANDBOX}/"]}])
def test_cors_2_listed_origins_only_and_on_errors_too(settings):
    ehr = FakeEhr(**settings)
    assert preflight(ehr, SANDBOX).status_code == 200
    assert "access-control-allow-origin" not in preflight(ehr, "https://other.example.org").headers
    refused = ehr.send("POST", HOOK_PATH, json=ehr.request(without=["hba1c"]), headers={"Origin": SANDBOX})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (412, SANDBOX)


def test_nothing_is_given_to_opentelemetry(monkeypatch):
    asked = []
    monkeypatch.setattr("opentelemetry.trace.get_tracer_provider", lambda: asked.append("tracer"))
    assert cards(FakeEhr(bmi(34)).open_chart())
    assert not asked


@pytest.mark.parametrize(("chart", "page"), [([bmi(34)], "/models/routine-ehr"), ([hba1c(7)], "/models")])
def test_a_cards_source_links_to_the_page_of_its_model(chart, page):
    [card] = cards((ehr := FakeEhr(*chart)).open_chart())
    assert card["source"]["url"] == f"http://127.0.0.1{page}"
    assert ehr.send("GET", page).status_code == 200
