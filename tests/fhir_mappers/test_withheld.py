"""Epic answers 200, with a warning, when a client may not read part of a resource type."""

import pytest

from tests.fake_ehr import FakeEhr, cards, listed, refusal
from tests.records import assess, bmi, bundle, condition, hba1c, outcome


def warning(diagnostics, code="suppressed"):
    details = {"coding": [{"system": "urn:oid:1.2.840.114350.1.13.0.1.7.2.657369", "code": "59204"}]}
    issue = {"severity": "warning", "code": code, "details": details, "diagnostics": diagnostics}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def withheld(part, who="Client", **fields):
    return warning(f"{who} not authorized for {part}. Search results of this type have not been included.", **fields)


@pytest.mark.parametrize(
    "said",
    [
        withheld("Condition - Problems"),
        withheld("Condition - Encounter Diagnosis", "User"),
        withheld("Condition - Problems", code="processing"),
        warning("Client not authorized for Condition - Encounter Diagnosis"),
        warning(None),
        warning("Some results were left out."),
        outcome("warning", "suppressed"),
        outcome("error"),
    ],
)
@pytest.mark.parametrize("results", [[], [hba1c(8.4)]])
def test_with_diagnoses_unread_the_answer_is_412_even_beside_a_high_result(said, results):
    ehr = FakeEhr(bmi(34), *results)
    assert "Could not read diagnoses" in refusal(ehr.open_chart(conditions=bundle(condition("I10"), said)), 412)
    assert cards(ehr.open_chart(conditions=bundle(condition("E11.9"), said))) == []


def test_a_failed_search_for_diagnoses_gives_no_warning_card(httpx_mock):
    ehr = listed(hba1c(8.4), mock=httpx_mock, but="Condition")
    httpx_mock.add_response(500)
    assert "answered 500" in refusal(ehr.open_chart(without=["conditions"]), 412)


def test_withheld_labs_are_not_taken_for_no_hba1c(httpx_mock):
    ehr = listed(bmi(34), mock=httpx_mock, but="Observation")
    httpx_mock.add_response(json=bundle(withheld("Observation - Labs")))
    said = refusal(ehr.open_chart(without=["hba1c"]), 412)
    assert "Could not read HbA1c results" in said
    assert "Observation (Labs)" in said


@pytest.mark.parametrize(
    ("part", "unread"),
    [
        ("Condition - Problems", {"conditions"}),
        ("Observation - Labs", {"hba1c", "glucose", "meterGlucose", "chemistry", "bloodCount"}),
        ("Observation - Vital Signs", {"bodySize", "bloodPressure"}),
        ("Observation - Social History", {"socialHistory"}),
        ("MedicationRequest - Signed Medication Order", {"medicationRequests"}),
        ("Condition - Outside Record Problems", set()),
        ("Condition - Outside Record Encounter Diagnosis", set()),
        ("Observation - Outside Record Results", set()),
        ("MedicationRequest - Outside Record", set()),
        ("Condition - Health Concerns", set()),
        ("Condition - Care Plan Problem", set()),
        ("Observation - SmartData Elements", set()),
        ("DocumentReference - Document Information", set()),
    ],
)
def test_only_the_sources_that_need_the_withheld_part_are_unread(part, unread):
    assert assess(bmi(34), withheld(part)).unread.keys() == unread


def test_routine_warnings_change_no_card():
    ehr, routine = FakeEhr(bmi(34)), withheld("Condition - Outside Record Problems")
    assert cards(ehr.open_chart(conditions=bundle(routine)))[0]["detail"] == cards(ehr.open_chart())[0]["detail"]


def test_a_source_that_the_site_does_without_is_not_reported():
    ehr = FakeEhr(bmi(34), absent_sources=["socialHistory"])
    assert "Not read" not in cards(ehr.open_chart(hba1c=bundle(withheld("Observation - Social History"))))[0]["detail"]
