"""A source that fails must not look like an answer."""

import asyncio
import re

import httpx
import pytest
from hypothesis import assume, given, settings

from glycue.fhir_mappers.sources import SOURCES
from tests.fake_ehr import FakeEhr, cards, feedback, listed, refusal
from tests.records import (
    ago,
    bmi,
    condition,
    fasting_glucose,
    glucose,
    hba1c,
    meter_glucose,
    outcome,
    patient,
    prescription,
    procedure,
)
from tests.screening.test_decisions import cases
from tests.test_properties import charts

YOUNG = patient(29)
HIDDEN = [
    ("a fasting glucose of 240", [YOUNG, fasting_glucose(240)], "glucose"),
    ("the same after a normal HbA1c", [hba1c(5.2, ago(years=1)), fasting_glucose(240)], "glucose"),
    ("the same in a child", [patient(12), fasting_glucose(240)], "glucose"),
    ("a meter reading", [YOUNG, meter_glucose(350)], "meterGlucose"),
    ("a BMI of 45", [patient(42, "male"), bmi(45)], "bodySize"),
    ("an antipsychotic", [YOUNG, prescription("olanzapine"), hba1c(5.2, ago(years=2))], "medicationRequests"),
    ("a transplant", [YOUNG, procedure("70536003", ago(months=5))], "procedures"),
    (
        "a delivery that voids an HbA1c",
        [patient(17), procedure("66348005", ago(days=40)), hba1c(5), glucose(150)],
        "procedures",
    ),
]
HARMLESS = [
    ("a known diabetic", [condition("E11.9")], "glucose"),
    ("lately tested", [hba1c(5.2)], "bodySize"),
    ("lately tested, on any drug", [hba1c(5.2)], "medicationRequests"),
    ("a child's weight", [patient(12)], "bodySize"),
    ("too old for a model", [patient(85)], "chemistry"),
    ("what no model reads", [YOUNG], "familyHistory"),
    ("what could only stop a card", [YOUNG], "orders"),
]


@pytest.mark.parametrize(("chart", "key"), cases(HIDDEN))
def test_a_failed_search_that_hides_a_card_is_a_412(chart, key):
    ehr = FakeEhr(*chart)
    assert "Could not read" in refusal(ehr.open_chart(**{key: outcome()}), 412)
    assert cards(ehr.open_chart())


@pytest.mark.parametrize(("chart", "key"), cases(HARMLESS))
def test_one_that_could_hide_none_is_not(chart, key):
    assert cards(FakeEhr(*chart).open_chart(**{key: outcome()})) == []


@pytest.mark.httpx_mock(can_send_already_matched_responses=True)
def test_nor_does_a_slow_search_pass_for_an_empty_one(httpx_mock):
    async def late(_):
        await asyncio.sleep(60)
        return httpx.Response(200)

    ehr = listed(YOUNG, fasting_glucose(240), fetch_timeout=0.2, mock=httpx_mock, but="Observation")
    httpx_mock.add_callback(late, url=re.compile(r".*/Observation"))
    assert "fetch_timeout" in refusal(ehr.open_chart(without=["glucose"]), 412)


def test_a_card_that_is_held_back_does_not_hide_the_failure():
    ehr = FakeEhr(bmi(34))
    ehr.answer(feedback(*cards(ehr.open_chart()), "patient-declined"))
    assert cards(ehr.open_chart(bodySize=None, orders=outcome())) == []
    assert "glucose results" in refusal(ehr.open_chart(glucose=outcome()), 412)


def test_a_card_below_cards_from_counts_as_none():
    assert refusal(FakeEhr(bmi(34), cards_from="high").open_chart(glucose=outcome()), 412)


def test_a_site_can_say_that_its_server_lacks_a_source():
    assert "absent_sources" in refusal(FakeEhr(YOUNG).open_chart(without=["procedures"]), 412)
    assert cards(FakeEhr(YOUNG, absent_sources=["procedures"]).open_chart()) == []


EHR = FakeEhr()


@settings(max_examples=40)
@given(charts)
def test_no_failure_turns_a_card_into_a_plain_answer(chart):
    EHR.resources = chart
    assume(cards(EHR.open_chart()))
    answers = {key: EHR.open_chart(**{key: outcome()}) for key in SOURCES}
    assert [key for key, answer in answers.items() if answer.status_code != 412 and not cards(answer)] == []
