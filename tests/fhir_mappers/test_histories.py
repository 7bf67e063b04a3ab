"""Conditions and medications."""

import pytest

import glycue
from tests.records import (
    RXNORM,
    TODAY,
    ago,
    assess,
    bmi,
    bundle,
    coded,
    condition,
    patient,
    prescription,
    statement,
    values,
    why_ignored,
)

GLIPIZIDE = {"resourceType": "Medication", "id": "m1", "code": coded("310490", RXNORM)}


def by_reference(reference, **fields):
    return prescription(medicationReference={"reference": reference} | fields)


@pytest.mark.parametrize("status", [None, "active", "resolved"])
def test_cond_1_a_diagnosis_of_diabetes_counts_whatever_its_clinical_status(status):
    assert assess(condition("E11.9", None, status)).decision == "not-eligible"


def test_a_status_of_remission_is_one():
    assert "in remission" in assess(condition("E11.9", None, "remission")).reasons[0]


def test_cond_1_a_missing_status_is_not_resolved():
    assert assess(condition("72892002", ago(months=3), None)).decision == "not-eligible"


@pytest.mark.parametrize("status", ["refuted", "entered-in-error"])
def test_cond_1_a_retracted_diagnosis_is_dropped(status):
    for verification in (coded(status, None), status):
        retracted = condition("E11.9", verificationStatus=verification)
        assert why_ignored(retracted) == status
        assert assess(bmi(34), retracted).decision == "recommend"


@pytest.mark.parametrize(
    "code", ["368581000119106", "127013003", "422034002", "90781000119102", "1551000119108", "E11.42"]
)
def test_cond_2_a_complication_with_no_code_for_diabetes_itself(code):
    assert assess(bmi(34), condition(code)).decision == "not-eligible"


@pytest.mark.parametrize("code", ["15777000", "714628002"])
def test_cond_3_prediabetes_is_not_diabetes_and_diabetes_wins(code):
    assert assess(patient(25), condition(code)).decision == "recommend"
    assert assess(condition(code), condition("44054006")).decision == "not-eligible"


def test_known_known_absent_and_unknown_stay_apart():
    assert values(condition("I10"))["hypertension"] is True
    assert values()["hypertension"] is False
    assert "hypertension" not in values(condition(coded("HTN", "urn:site")))
    assert "hypertension" not in values(condition("J45.909") | {"code": 7})
    first_page = bundle(patient(), link=[{"relation": "next", "url": "https://ehr.example.org/page-2"}])
    assert "hypertension" not in glycue.assess(first_page, as_of=TODAY).predictors


@pytest.mark.parametrize(
    "record",
    [
        [prescription("310490")],
        [by_reference("#m1") | {"contained": [{"resourceType": "Provenance", "id": "x"}, GLIPIZIDE]}],
        [by_reference("Medication/m1"), GLIPIZIDE],
        [by_reference("urn:uuid:m1"), GLIPIZIDE],
        [by_reference("https://ehr.example.org/fhir/Medication/m1/_history/2"), GLIPIZIDE],
        [
            by_reference("Medication/m1"),
            GLIPIZIDE | {"code": None, "ingredient": [{"itemCodeableConcept": GLIPIZIDE["code"]}]},
        ],
    ],
)
def test_med_1_each_way_of_naming_a_drug(record):
    assert assess(bmi(34), *record).decision == "not-eligible"


def test_med_1_a_drug_given_only_as_a_reference_with_a_display_name():
    elsewhere = "https://ehr.example.org/fhir/Medication/e.Xk3"
    assert assess(bmi(34), by_reference(elsewhere, display="glipiZIDE (GLUCOTROL) 5 MG")).decision == "not-eligible"
    found = assess(bmi(34), by_reference(elsewhere, display="lisinopril 10 MG tablet"))
    assert (found.decision, found.ignored, found.predictors["antihypertensive"].value) == ("recommend", [], True)


def test_med_1_an_unresolved_drug_is_unknown_and_not_absent():
    found = assess(bmi(34), by_reference("Medication/gone"))
    assert "steroids" not in found.predictors
    assert "Set aside as unusable:** 1 prescription" in found.cards[0]["detail"]
    assert values()["steroids"] is False
    assert "steroids" not in values(prescription("Decadron"))


def test_med_2_a_product_code_among_proprietary_ones():
    codes = {
        "coding": [{"system": "urn:site", "code": "7"}, {"system": "urn:oid:2.16.840.1.113883.6.88", "code": "860975"}]
    }
    assert "which lowers glucose" in assess(bmi(34), prescription(medicationCodeableConcept=codes)).reasons[0]


def test_med_2_a_product_newer_than_the_value_sets_is_known_by_name():
    mounjaro = prescription(medicationCodeableConcept=coded("9999999", RXNORM, "Mounjaro 5 MG/0.5 ML pen"))
    assert "which lowers glucose" in assess(bmi(34), mounjaro).reasons[0]


@pytest.mark.parametrize(
    "name",
    ["insulin-like growth factor", "INSULIN SYRINGE 1 mL", "insulin U-100 syringe-needle", "lactose", "galactosamine"],
)
def test_med_2_only_whole_words_name_a_drug(name):
    assert assess(bmi(34), prescription(name)).decision == "recommend"


@pytest.mark.parametrize(
    ("use", "is_taken"),
    [
        (statement("glipizide"), True),
        (statement("glipizide", status=None), True),
        (statement("glipizide", status="not-taken"), False),
        (statement("glipizide", effectivePeriod={"end": ago(months=2)}), False),
        (statement("glipizide", effectivePeriod={"end": "2024"}), True),
        (prescription("glipizide", intent="plan"), True),
        (prescription("glipizide", status="stopped"), False),
        (prescription("glipizide", status="entered-in-error"), False),
        (prescription("glipizide", intent="proposal"), False),
        (prescription("glipizide", doNotPerform=True), False),
    ],
)
def test_med_3_requests_and_statements_with_their_status_and_intent(use, is_taken):
    assert assess(bmi(34), use).decision == ("not-eligible" if is_taken else "recommend")
