"""What the hook fetches once its searches by code have left a decision open."""

import asyncio
import re

import httpx
import pytest

from tests.fake_ehr import FakeEhr, cards, feedback, listed, refusal
from tests.population.exports import of
from tests.records import (
    ICD10,
    IN_HOSPITAL,
    RECENTLY,
    ago,
    bmi,
    bundle,
    coded,
    condition,
    encounter,
    glucose,
    hba1c,
    observation,
    patient,
    resource,
)

pytestmark = pytest.mark.httpx_mock(can_send_already_matched_responses=True)

LABS = re.compile(r".*category=laboratory")
MERGED = patient(link=[{"type": "replaces", "other": {"reference": "Patient/old"}}])
OLD = {"reference": "Patient/old"}


def local(name, value, when=RECENTLY):
    code = coded("28", "urn:example:site", name)
    return observation(code, value, "%", when, category=[coded("laboratory", None)])


def shown(ehr):
    return [card["indicator"] for card in cards(ehr.open_chart())]


@pytest.mark.parametrize(("person", "value", "expected"), [(patient(), 5.3, []), (patient(22), 7.1, ["warning"])])
def test_an_hba1c_under_a_local_code_is_looked_for(person, value, expected, httpx_mock):
    assert shown(listed(person, bmi(27), local("Hemoglobin A1c", value), mock=httpx_mock)) == expected
    [search] = httpx_mock.get_requests(url=LABS)
    assert search.url.params["date"] == f"ge{ago(months=36)}"


def test_only_after_that_search_is_no_test_said_to_be_on_record(httpx_mock):
    [searched] = cards(listed(bmi(34), local("Hematocrit", 40), mock=httpx_mock).open_chart())
    [unsearched] = cards(FakeEhr(bmi(34)).open_chart())
    assert "No usable HbA1c is on record." in searched["detail"]
    assert "No usable HbA1c was found under the codes searched." in unsearched["detail"]


@pytest.mark.parametrize("is_slow", [True, False])
def test_a_search_that_fails_or_is_late_costs_only_that_claim(is_slow, httpx_mock):
    async def answer(_):
        await asyncio.sleep(60 * is_slow)
        return httpx.Response(400)

    ehr = listed(bmi(34), fetch_timeout=0.3, mock=httpx_mock, but="Observation")
    httpx_mock.add_callback(answer, url=LABS)
    assert "under the codes searched" in cards(ehr.open_chart())[0]["detail"]
    assert 'source="laboratory"} 1' in ehr.send("GET", "/metrics").text


def test_a_known_diabetic_costs_no_search(httpx_mock):
    assert (shown(listed(bmi(34), condition("E11.9"), mock=httpx_mock)), httpx_mock.get_requests()) == ([], [])


def test_a_newer_hba1c_under_a_local_code_is_looked_for_after_a_normal_one(httpx_mock):
    ehr = listed(hba1c(5.2, ago(years=2)), local("Hemoglobin A1c", 7.4), mock=httpx_mock)
    assert shown(ehr) == ["warning"]
    [search] = httpx_mock.get_requests()
    assert search.url.params["date"] == f"ge{ago(years=2)}"


def test_a_diagnosis_that_is_only_a_visits_reason_stops_the_card(httpx_mock):
    visit = encounter("last-year", "AMB") | {"period": {"start": ago(years=1)}, "reasonCode": [coded("E11.9", ICD10)]}
    assert shown(listed(bmi(34), visit, mock=httpx_mock)) == []


@pytest.mark.parametrize("ehr", ["epic", "oracle"])
def test_under_a_vendors_preset_a_high_glucoses_own_encounter_is_read(ehr, httpx_mock):
    stay = resource("Encounter", id="stay", **{"class": {"code": "3", "display": "Emergency"}})
    assert shown(listed(patient(25), stay, glucose(240, **IN_HOSPITAL), ehr=ehr, mock=httpx_mock)) == ["info"]


@pytest.mark.parametrize("earlier", [condition("E11.9", subject=OLD), hba1c(5.2, subject=OLD)])
def test_a_record_that_was_merged_into_this_one_is_searched_too(earlier, httpx_mock):
    ehr = listed(MERGED, bmi(34), mock=httpx_mock)
    ehr.earlier["old"] = []
    assert "Not read" not in cards(ehr.open_chart())[0]["detail"]
    ehr.earlier["old"] = [earlier]
    assert shown(ehr) == []


def test_a_merged_record_is_searched_for_a_patient_who_has_no_card_without_it(httpx_mock):
    ehr = listed(MERGED, hba1c(5.2, ago(years=1)), mock=httpx_mock)
    ehr.earlier["old"] = []
    assert shown(ehr) == []
    ehr.earlier["old"] = [hba1c(7.4, subject=OLD)]
    assert shown(ehr) == ["warning"]


def test_where_it_cannot_be_the_card_says_so():
    assert "records merged into this one" in cards(FakeEhr(MERGED, bmi(34)).open_chart())[0]["detail"]


def test_an_answer_about_the_earlier_record_still_holds(tmp_path):
    site = {"database_url": f"sqlite:///{tmp_path}/store.sqlite3"}
    before = FakeEhr(*of("old", patient(), bmi(34)), patient_id="old", **site)
    before.answer(feedback(*cards(before.open_chart()), "patient-declined"))
    assert (
        shown(FakeEhr(MERGED, bmi(34), absent_sources=["earlierRecords"], **site)),
        shown(FakeEhr(bmi(34), **site)),
    ) == ([], ["info"])


@pytest.mark.parametrize(("key", "own"), [("conditions", condition("I10")), ("hba1c", hba1c(5.2, ago(years=9)))])
def test_a_required_search_with_only_another_patients_data_is_a_412(key, own):
    ehr, stray = FakeEhr(bmi(34)), own | {"id": "stray", "subject": {"reference": "Patient/other"}}
    assert "names another patient" in refusal(ehr.open_chart(**{key: bundle(stray)}), 412)
    assert cards(ehr.open_chart(**{key: bundle(own, stray)}))
