"""What is offered after a result, as tables of cases. Unless a case says otherwise, the patient is a woman of 60."""

import pytest
from fhir.resources.R4B import get_fhir_model_class
from hypothesis import given

from tests.cards.rules import check_card
from tests.records import (
    ASIAN,
    ICD10,
    SNOMED,
    ago,
    assess,
    bmi,
    coded,
    condition,
    creatinine,
    fasting_glucose,
    hba1c,
    order,
    patient,
    prescription,
    procedure,
    race,
    two_hour_glucose,
)
from tests.screening.test_decisions import cases
from tests.test_properties import charts

RESULT, HEAVY, DIAGNOSED, LONG_AGO = hba1c(6.2), bmi(31), condition("R73.03"), ago(years=6)
TWO_HIGH = [hba1c(6.8, ago(months=4)), hba1c(7)]
REFERRAL = coded("459991000124105", SNOMED)
LOCAL_NAME = "AMB REFERRAL TO DIABETES PREVENTION PROGRAM"
VISIT = {"category": [coded("encounter-diagnosis", None)]}
BOTH, DIAGNOSE, REFER = ("diagnosis", "referral"), ("diagnosis",), ("referral",)


def request(code, **fields):
    return order(**fields) | {"code": code}


def drafts(found):
    return [each["actions"][0]["resource"] for card in found.cards for each in card.get("suggestions", ())]


# fmt: off
OFFERS = [
    ("HbA1c 6.2%", [RESULT, HEAVY], BOTH),
    ("39 mmol/mol", [hba1c(39, unit="mmol/mol"), HEAVY], BOTH),
    ("5.6%", [hba1c(5.6), HEAVY], None),
    ("a fasting glucose beside a normal HbA1c", [fasting_glucose(108), hba1c(5.4), HEAVY], BOTH),
    ("a 2-hour glucose beside one", [two_hour_glucose(160), hba1c(5.4), HEAVY], BOTH),
    ("since normal", [hba1c(6.2, ago(months=6)), hba1c(5.4), HEAVY], None),
    ("a fasting glucose of over a year ago", [fasting_glucose(108, ago(months=13)), hba1c(5.4), HEAVY], None),
    ("with the next test on order", [RESULT, HEAVY, order(when=ago(days=1))], BOTH),
    ("a fasting glucose, with an HbA1c awaited", [fasting_glucose(108), HEAVY, order(when=ago(days=1))], None),
    ("BMI 24.9", [RESULT, bmi(24.9)], DIAGNOSE),
    ("BMI 25", [RESULT, bmi(25)], BOTH),
    ("Asian, BMI 23", [patient(extension=[race(ASIAN)]), RESULT, bmi(23)], BOTH),
    ("no BMI", [RESULT], DIAGNOSE),
    ("diagnosed", [RESULT, HEAVY, DIAGNOSED], REFER),
    ("diagnosed, with no BMI", [RESULT, DIAGNOSED], ()),
    ("diagnosed and lean", [RESULT, bmi(22), DIAGNOSED], None),
    ("resolved years ago", [RESULT, HEAVY, condition("R73.03", status="resolved")], BOTH),
    ("coded at a visit years ago", [RESULT, HEAVY, condition("R73.03", LONG_AGO, **VISIT)], BOTH),
    ("referred", [RESULT, HEAVY, request(REFERRAL)], DIAGNOSE),
    ("diagnosed and referred", [RESULT, HEAVY, DIAGNOSED, request(REFERRAL, status="completed")], None),
    ("referred under a local code", [RESULT, HEAVY, DIAGNOSED, request(coded("7", "urn:x", LOCAL_NAME))], None),
    ("referred, as a procedure", [RESULT, HEAVY, DIAGNOSED, procedure("459991000124105")], None),
    ("a withdrawn referral", [RESULT, HEAVY, DIAGNOSED, request(REFERRAL, status="revoked")], REFER),
    ("a DPP-4 assay is no referral", [RESULT, HEAVY, DIAGNOSED, request({"text": "DPP-4 activity"})], REFER),
    ("treated diabetes", [RESULT, HEAVY, condition("E11.9")], None),
    ("diabetes in remission", [RESULT, HEAVY, condition("E11.9", status="remission")], None),
    ("after one high result", [hba1c(6.6, ago(months=4)), RESULT, HEAVY], BOTH),
    ("after two", [hba1c(7.6, ago(months=9)), hba1c(7.1, ago(months=6)), RESULT, HEAVY], ()),
    ("after two, and an old code", [hba1c(8.8, ago(months=9)), hba1c(9, ago(months=6)), RESULT, DIAGNOSED], ()),
    ("after one, and a drug", [hba1c(11.2, ago(months=9)), prescription("semaglutide"), RESULT, HEAVY], ()),
    ("a normal HbA1c after the load", [two_hour_glucose(190, ago(days=40)), hba1c(5.5), HEAVY], BOTH),
    ("an HbA1c ordered long ago", [fasting_glucose(108, ago(days=70)), HEAVY, order(when=ago(days=60))], BOTH),
    ("referred years ago", [RESULT, HEAVY, DIAGNOSED, request(REFERRAL, when=LONG_AGO)], REFER),
    ("presymptomatic type 1", [RESULT, HEAVY, condition("E10.A2")], None),
    ("pregnant", [RESULT, HEAVY, condition("Z34.90", ago(days=20))], None),
    ("a misleading HbA1c", [RESULT, HEAVY, condition("B20"), fasting_glucose(90)], None),
]
METFORMIN = [
    ("6.0% at 59", [patient(59), hba1c(6)], True),
    ("42 mmol/mol", [patient(50), hba1c(42, unit="mmol/mol")], True),
    ("5.9%", [patient(50), hba1c(5.9), HEAVY], False),
    ("5.9% and BMI 35", [patient(50), hba1c(5.9), bmi(35)], True),
    ("fasting 6.1 mmol/L", [patient(25), hba1c(5.7), fasting_glucose(6.1, unit="mmol/L")], True),
    ("at 60", [RESULT, bmi(40)], False),
    ("at 60, after gestational diabetes", [hba1c(5.8), condition("Z86.32")], True),
    ("failing kidneys", [patient(50), RESULT, creatinine(2.2)], False),
    ("kidney disease", [patient(50), RESULT, condition("N18.4")], False),
    ("already taking it", [patient(50), RESULT, prescription("metformin")], False),
]
# fmt: on


@pytest.mark.parametrize(("chart", "offers"), cases(OFFERS))
def test_what_a_prediabetic_result_offers(chart, offers):
    found = assess(*chart)
    assert (found.advice and (found.advice.topic, found.advice.offers)) == (
        None if offers is None else ("prediabetes", offers)
    )
    assert len(drafts(found)) == len(offers or ())


@pytest.mark.parametrize(("chart", "is_mentioned"), cases(METFORMIN))
def test_metformin_is_mentioned_where_the_ada_does(chart, is_mentioned):
    assert ("considering metformin" in assess(*chart).cards[0]["detail"]) is is_mentioned


def test_cautions_that_change_the_diagnosis_are_on_the_card():
    steroid = prescription("prednisone", ago(months=6))
    assert "prednisone" in assess(*TWO_HIGH, steroid).cards[0]["detail"]
    crowded = [
        fasting_glucose(118),
        condition("D57.3"),
        condition("D50.9"),
        condition("Z79.84"),
        prescription("metformin"),
    ]
    assert "9.6%" in assess(hba1c(9.6, ago(months=8)), RESULT, HEAVY, *crowded).cards[0]["detail"]


def test_one_who_met_the_criteria_and_is_now_normal_is_tested_yearly():
    assert assess(hba1c(8.8, ago(years=3)), hba1c(9, ago(years=2)), hba1c(5.6, ago(months=13)), bmi(34)).advice


def test_both_drafts_can_be_accepted_and_are_valid_fhir():
    [card] = (found := assess(RESULT, HEAVY)).cards
    check_card(card)
    assert (card["selectionBehavior"], card["source"]["topic"]["code"]) == ("any", "glycuePrediabetes")
    assert [each["code"]["coding"][0]["code"] for each in drafts(found)] == ["R73.03", "459991000124105"]
    for draft in (*drafts(found), *drafts(assess(*TWO_HIGH))):
        get_fhir_model_class(draft["resourceType"]).model_validate(draft)
    check_card(assess(RESULT, HEAVY, selection_behavior="at-most-one").cards[0])


def test_the_draft_of_diabetes_has_no_type_and_stops_once_it_is_in_the_chart():
    [draft] = drafts(assess(*TWO_HIGH))
    assert draft["code"]["coding"] == [{"system": SNOMED, "code": "73211009", "display": "Diabetes mellitus"}]
    drafted = assess(*TWO_HIGH, draft)
    assert (drafted.advice.action, drafted.advice.offers) == ("complete the diagnosis", ())
    assert assess(*TWO_HIGH, draft | {"verificationStatus": coded("confirmed", None)}).decision == "not-eligible"


def test_a_sites_own_codes_are_offered_and_then_recognised():
    own = {name: {"system": "urn:site", "code": name} for name in ("prediabetes", "diabetes", "referral")}
    site = {"orders": {"referral": own.pop("referral")}, "diagnoses": own}
    offered = drafts(assess(RESULT, HEAVY, **site)) + drafts(assess(*TWO_HIGH, **site))
    assert [each["code"]["coding"][0]["code"] for each in offered] == ["prediabetes", "referral", "diabetes"]
    by_code_alone = [each | {"code": {"coding": each["code"]["coding"]}} for each in offered]
    assert assess(RESULT, HEAVY, *by_code_alone[:2], **site).advice is None
    assert assess(*TWO_HIGH, by_code_alone[2], **site).advice.offers == ()


@pytest.mark.parametrize(
    ("settings", "offers"),
    [({"rules": {"refer": False}}, DIAGNOSE), ({"profile": "hong-kong"}, BOTH), ({"rules": {"referral_bmi": 0}}, BOTH)],
)
def test_a_site_decides_who_is_referred(settings, offers):
    assert assess(RESULT, bmi(31 if offers == DIAGNOSE else 23), **settings).advice.offers == offers


def test_a_known_diagnosis_is_given_by_its_date():
    assert assess(condition(coded("E11.9", ICD10))).reasons == ["Diabetes is already diagnosed (dated 2015-01-01)."]


@given(charts)
def test_what_was_accepted_is_not_offered_again(chart):
    before = assess(*chart)
    after = assess(*chart, *(each | {"id": f"draft{n}"} for n, each in enumerate(drafts(before))))
    assert not (before.cards and after.advice and set(before.advice.offers) & set(after.advice.offers))
