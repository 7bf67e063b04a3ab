"""Fetching what the prefetch lacks. Every server here is mocked."""

import asyncio
import logging
import re

import httpx
import pytest

from glycue.ehr import client, fetch
from tests.fake_ehr import BASE, FakeEhr, address_of, cards, listed, refusal
from tests.records import RXNORM, ago, bmi, bundle, coded, condition, full_panel, hba1c, outcome, prescription

pytestmark = pytest.mark.httpx_mock(can_send_already_matched_responses=True)


def next_page(url):
    return bundle(link=[{"relation": "next", "url": url}])


async def never(_):
    await asyncio.Event().wait()


def fetch_all(ehr, **changes):
    return ehr.post(ehr.request() | {"prefetch": None} | changes)


def test_pre_8_prefetch_alone_and_the_server_alone_give_one_card(httpx_mock):
    ehr = listed(*full_panel(), mock=httpx_mock)
    [prefetched] = cards(ehr.open_chart())
    assert all("date" in request.url.params for request in httpx_mock.get_requests()), "only the further searches"
    [fetched] = cards(fetch_all(ehr))
    assert fetched["detail"] == prefetched["detail"]
    assert {request.headers["authorization"] for request in httpx_mock.get_requests()} == {"Bearer secret-token"}


def test_pre_4_only_what_is_missing_is_fetched(httpx_mock):
    ehr = listed(bmi(34), condition("E11.9"), mock=httpx_mock)
    assert cards(ehr.open_chart(without=["conditions"], orders=None, procedures=outcome())) == []
    assert [str(request.url) for request in httpx_mock.get_requests()] == [f"{BASE}/Condition?patient=p1&_count=200"]


def test_req_3_a_server_without_a_token(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock)
    assert cards(fetch_all(ehr, fhirAuthorization=None, fhirServer="https://EHR.example.org:443/fhir/"))
    assert not any("authorization" in request.headers for request in httpx_mock.get_requests())


def test_searches_run_at_once(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition|Procedure|ServiceRequest")
    all_waiting = asyncio.Barrier(3)

    async def wait_for_the_others(_):
        await all_waiting.wait()
        return httpx.Response(200, json=bundle())

    httpx_mock.add_callback(wait_for_the_others, url=address_of("(Condition|Procedure|ServiceRequest)"))
    assert "Not read" not in cards(fetch_all(ehr))[0]["detail"]


def test_pre_6_every_page_is_followed(httpx_mock):
    ehr = listed(bmi(34), *(hba1c(5.2, ago(years=years)) for years in range(9, 0, -1)), page_size=2, mock=httpx_mock)
    assert cards(fetch_all(ehr)) == []


def test_a_search_cut_short_is_fetched_again(httpx_mock):
    ehr = listed(bmi(34), condition("I10"), condition("E11.9"), mock=httpx_mock)
    assert cards(ehr.open_chart(conditions=bundle(condition("I10"), total=2))) == []


def test_epic_10_a_404_on_medication_statement_is_named_and_fails_nothing(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="MedicationStatement")
    httpx_mock.add_response(404, url=address_of("MedicationStatement"))
    assert "**Not read in full:** reported medications." in cards(fetch_all(ehr))[0]["detail"]


def refuse_connection(request):
    raise httpx.ConnectError(f"cannot reach {request.url}")


@pytest.mark.parametrize(
    ("handler", "why"),
    [
        (lambda _: httpx.Response(500), "answered 500"),
        (lambda _: httpx.Response(401, json=outcome()), "answered 401"),
        (lambda _: httpx.Response(200, json=outcome()), "reported an error"),
        (lambda _: httpx.Response(200, text="<html>Sign in</html>"), "not a FHIR resource"),
        (lambda _: httpx.Response(200, json=next_page(f"{BASE}/Condition?page=2")), "loop"),
        (refuse_connection, "ConnectError"),
    ],
)
def test_a_failed_required_search_is_a_412_that_says_why(handler, why, caplog, httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_callback(handler, url=address_of("Condition"))
    with caplog.at_level(logging.DEBUG):
        assert why in refusal(fetch_all(ehr), 412)
    assert "p1" not in caplog.text


def test_endless_pages_are_capped(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_callback(
        lambda _: httpx.Response(200, json=next_page(f"Condition?page={len(httpx_mock.get_requests())}")),
        url=address_of("Condition"),
    )
    refusal(ehr.open_chart(without=["conditions"]), 412)
    assert len(httpx_mock.get_requests()) == fetch.MOST_PAGES


def test_the_bytes_fetched_are_capped(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(url=address_of("Condition"), content=b" " * (client.MOST_BYTES + 1))
    assert "more than 64 MB" in refusal(ehr.open_chart(without=["conditions"]), 412)


def test_at_the_deadline_what_has_come_is_used(httpx_mock):
    ehr = listed(bmi(34), fetch_timeout=0.5, mock=httpx_mock, but="MedicationRequest")
    httpx_mock.add_callback(never, url=address_of("MedicationRequest"))
    assert "**Not read in full:** prescriptions." in cards(fetch_all(ehr))[0]["detail"]
    httpx_mock.reset()
    ehr = listed(bmi(34), fetch_timeout=0.5, mock=httpx_mock, but="Condition")
    httpx_mock.add_callback(never, url=address_of("Condition"))
    assert "fetch_timeout" in refusal(fetch_all(ehr), 412)


def test_med_1_a_medication_is_fetched_only_when_nothing_else_names_it(httpx_mock):
    glipizide = {"resourceType": "Medication", "id": "m1", "code": coded("310490", RXNORM)}
    named = prescription(medicationReference={"reference": "Medication/m2", "display": "aspirin"})
    ehr = listed(
        bmi(34),
        glipizide,
        named,
        prescription(medicationReference={"reference": f"{BASE}/Medication/m1"}),
        mock=httpx_mock,
    )
    assert cards(ehr.open_chart()) == []
    assert [str(request.url) for request in httpx_mock.get_requests()] == [f"{BASE}/Medication/m1"]
    assert cards(fetch_all(ehr)) == []


def test_a_slow_search_does_not_hold_up_the_medications_of_another(httpx_mock):
    glipizide = {"resourceType": "Medication", "id": "m1", "code": coded("310490", RXNORM)}
    ehr = listed(
        bmi(34),
        glipizide,
        prescription(medicationReference={"reference": "Medication/m1"}),
        fetch_timeout=0.5,
        mock=httpx_mock,
        but="MedicationStatement",
    )
    httpx_mock.add_callback(never, url=address_of("MedicationStatement"))
    assert cards(fetch_all(ehr)) == []


def test_pages_that_end_short_of_their_total(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(url=address_of("Condition"), json=bundle(condition("I10")))
    first_page = next_page(f"{BASE}/Condition?page=2") | bundle(condition("J45.909"))
    assert cards(ehr.open_chart(conditions=first_page | {"total": 2}))
    assert "only some" in refusal(ehr.open_chart(conditions=first_page | {"total": 40}), 412)


def test_a_next_link_of_only_a_query(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(url=f"{BASE}/Condition?patient=p1&_count=200", json=next_page("?page=2"))
    httpx_mock.add_response(url=f"{BASE}/Condition?page=2", json=bundle(condition("E11.9")))
    assert cards(fetch_all(ehr)) == []


def test_a_connection_that_the_server_had_closed_is_tried_again(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_exception(httpx.RemoteProtocolError("Server disconnected"), url=address_of("Condition"))
    httpx_mock.add_response(url=address_of("Condition"), json=bundle())
    assert cards(ehr.open_chart(without=["conditions"]))


def test_auth_5_no_server_is_called_by_default(httpx_mock):
    ehr = FakeEhr(bmi(34), mock=httpx_mock)
    assert "fhir_servers" in refusal(fetch_all(ehr), 412)
    assert httpx_mock.get_requests() == []


ELSEWHERE = [
    "https://other.example.org/fhir",
    "https://ehr.example.org.other.example.org/fhir",
    "https://ehr.example.org@other.example.org/fhir",
    "https://user@ehr.example.org/fhir",
    "http://ehr.example.org/fhir",
    "https://ehr.example.org:8443/fhir",
    "https://ehr.example.org/fhir2",
    "https://ehr.example.org/fhir/../admin",
    "https://ehr.example.org/fhir/%2e%2e/admin",
    "//other.example.org/fhir",
    "https://[broken/fhir",
]


@pytest.mark.parametrize("address", ELSEWHERE)
def test_auth_5_the_token_goes_nowhere_but_the_listed_server(address, httpx_mock):
    ehr = listed(bmi(34), prescription(medicationReference={"reference": f"{address}/Medication/1"}), mock=httpx_mock)
    refusal(fetch_all(ehr, fhirServer=address), 412)
    assert "outside" in refusal(ehr.open_chart(conditions=next_page(f"{address}/Condition?page=2")), 412)
    assert httpx_mock.get_requests() == []


def test_auth_5_a_redirect_is_not_followed(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(302, url=address_of("Condition"), headers={"Location": "https://other.example.org/"})
    assert "302" in refusal(ehr.open_chart(without=["conditions"]), 412)
    assert len(httpx_mock.get_requests()) == 1


def test_a_search_holds_nothing_that_tomcat_refuses_or_the_smart_launcher_collapses(httpx_mock):
    own = {"system": "https://lab.example.org/codes", "code": "A1C [%]", "concept": "hba1c"}
    fetch_all(listed(bmi(34), local_codes=[own], mock=httpx_mock))
    searches = [request.url for request in httpx_mock.get_requests(url=address_of("Observation"))]
    assert {character for url in searches for character in re.sub(r"\w", "", url.query.decode())} <= set("%&=,.-")
    codes = {code for url in searches for code in url.params.get("code", "").split(",")}
    assert {"http://loinc.org|4548-4", "https://lab.example.org/codes|A1C [%]"} <= codes


@pytest.mark.parametrize("query", ["_getpages=a%2Fb&_offset=50", "code=http://loinc.org|4548-4&next=a+b/c%7c=="])
def test_bun_3_a_next_link_is_opaque(query, httpx_mock):
    link = f"{BASE}?{query}"
    ehr = listed(bmi(34), mock=httpx_mock)
    httpx_mock.add_response(json=bundle(condition("E11.9")))
    assert cards(ehr.open_chart(conditions=next_page(link))) == []
    assert str(httpx_mock.get_requests()[0].url) == link


def test_no_cookie_passes_from_one_call_to_the_next(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(url=address_of("Condition"), json=bundle(), headers={"Set-Cookie": "session=1"})
    for _ in range(2):
        ehr.open_chart(without=["conditions"])
    assert [request.headers.get("cookie") for request in httpx_mock.get_requests()] == [None] * 6


@pytest.mark.parametrize("token", ["a\r\nX-Injected: 1", "tökén"])
def test_a_token_that_cannot_stand_in_a_header_is_refused(token, httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock)
    assert token not in refusal(fetch_all(ehr, fhirAuthorization={"access_token": token}), 400)
    assert httpx_mock.get_requests() == []
