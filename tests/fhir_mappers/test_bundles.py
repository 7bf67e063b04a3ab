"""Bundles, references and resources that are simply broken."""

import pytest

import glycue
from tests.fake_ehr import FakeEhr, cards, listed, refusal
from tests.records import (
    TODAY,
    ago,
    assess,
    bmi,
    bundle,
    coded,
    condition,
    glucose,
    hba1c,
    outcome,
    patient,
    prescription,
    values,
    why_ignored,
)


def test_bun_1_an_empty_searchset_has_neither_entry_nor_total():
    assert cards(FakeEhr(bmi(34)).open_chart(conditions={"resourceType": "Bundle", "type": "searchset"}))


def test_bun_2_epics_empty_search_is_a_warning_entry():
    [card] = cards(FakeEhr(bmi(34)).open_chart(conditions=bundle(outcome("warning", "processing"), total=0)))
    assert "Not read" not in card["detail"]


def test_bun_2_an_error_entry_leaves_the_search_incomplete_but_its_matches_count():
    ehr = FakeEhr(bmi(34))
    assert "diagnoses" in refusal(ehr.open_chart(conditions=bundle(condition("I10"), outcome())), 412)
    assert cards(ehr.open_chart(conditions=bundle(condition("E11.9"), outcome()))) == []


def test_bun_3_last_months_hba1c_on_page_two(httpx_mock):
    record = [bmi(34), hba1c(5.1, ago(years=6)), hba1c(5.2, ago(years=5)), hba1c(5.3, ago(months=1))]
    assert cards(listed(*record, page_size=2, mock=httpx_mock).open_chart()) == []
    assert "only the first page" in refusal(FakeEhr(*record, page_size=2).open_chart(), 412)


def test_bun_3_a_result_repeated_across_pages_is_one_result():
    high = hba1c(7.1)
    assert "suggestions" in assess(high, high, high | {"id": "copy"}).cards[0]


def test_the_newest_version_of_a_resource_wins_in_any_order():
    first = hba1c(9, meta={"versionId": "9"})
    for later in (first | {"status": "entered-in-error"}, hba1c(5, id=first["id"], meta={"versionId": "10"})):
        assert assess(patient(25), first, later).cards == assess(patient(25), later, first).cards == []


@pytest.mark.parametrize(
    "subject",
    [
        {"reference": "Patient/p1"},
        {"reference": "urn:uuid:0b9d"},
        {"reference": "https://ehr.example.org/api/FHIR/R4/Patient/p1"},
        {"reference": "Patient/p1/_history/3"},
        {"identifier": {"system": "urn:mrn", "value": "77"}},
        None,
    ],
)
def test_bun_4_each_way_of_naming_the_patient(subject):
    record = bundle(patient(identifier=[{"system": "urn:mrn", "value": "77"}]), hba1c(7.1, subject=subject))
    record["entry"][0]["fullUrl"] = "urn:uuid:0b9d"
    assert glycue.assess(record, as_of=TODAY).decision == "confirm"


@pytest.mark.parametrize(
    "subject",
    [
        {"reference": "Patient/p11"},
        {"reference": "Patient/xp1"},
        {"reference": "Group/p1"},
        {"reference": "urn:uuid:other"},
        {"identifier": {"system": "urn:mrn", "value": "78"}},
    ],
)
def test_nothing_that_names_another_patient_is_used(subject):
    for stray in (hba1c(9), hba1c(5), condition("E11.9"), prescription("insulin glargine")):
        assert why_ignored(stray | {"subject": subject}) == "names another patient"
        assert assess(bmi(34), stray | {"subject": subject}).decision == "recommend"


def test_a_result_about_someone_else_in_the_patients_chart_is_not_used():
    assert why_ignored(glucose(250, focus=[{"reference": "RelatedPerson/donor"}])) == "its focus is not the patient"


def test_bun_5_a_90_character_id_with_dots():
    long_id = "e.Q" * 30
    record = [patient(id=long_id), bmi(34, id=long_id, subject={"reference": f"Patient/{long_id}"})]
    [card] = cards(FakeEhr(*record, patient_id=long_id).open_chart())
    assert card["suggestions"][0]["actions"][0]["resource"]["subject"] == {"reference": f"Patient/{long_id}"}


def test_bun_5_an_object_where_an_array_belongs():
    assert assess(bmi(34), prescription("insulin", category=coded("inpatient", None))).decision == "recommend"
    assert values(glucose(104) | {"code": {"coding": coded("2345-7")["coding"][0]}})["glucose"] == 104
    assert glycue.assess(bundle() | {"entry": {"resource": patient()}}, as_of=TODAY).predictors["age"].value == 60


@pytest.mark.parametrize(
    "broken",
    [
        glucose(104, valueQuantity=[1]),
        glucose(104) | {"code": "2345-7"},
        glucose(104, subject="Patient/p1"),
        glucose(104) | {"resourceType": "observation"},
        7,
        None,
        {},
    ],
)
def test_one_bad_resource_is_set_aside_with_its_reason(broken):
    found = assess(bmi(34), broken)
    assert found.decision == "recommend"
    assert "glucose" not in found.predictors
    assert [ignored.why.startswith("malformed") for ignored in found.ignored] == [True]
    assert "Set aside" in found.cards[0]["detail"]


@pytest.mark.parametrize(
    "flaw",
    [
        {"category": "problem"},
        {"onsetDateTime": 2015},
        {"clinicalStatus": [1]},
        {"onsetDateTime": "2204", "recordedDate": "2020"},
    ],
)
def test_a_flaw_in_a_minor_field_does_not_lose_a_diagnosis(flaw):
    assert assess(bmi(34), condition("E11.9") | flaw).decision == "not-eligible"


def test_a_flaw_in_a_minor_field_does_not_lose_the_patient():
    found = assess(patient(extension=["race"]), bmi(34))
    assert (found.decision, found.ignored[0].why) == ("recommend", "its extension is malformed")


def test_bundles_within_a_batch_response():
    assert assess(bundle(condition("E11.9"))).decision == "not-eligible"
    failed = bundle(patient(), bmi(34))
    failed["entry"].append({"response": {"status": "500 Internal Server Error"}})
    assert glycue.assess(failed, as_of=TODAY).decision == "insufficient-data"
