"""The screening rules as tables of cases: the situation, the chart, and the decision.

Unless a case says otherwise, the patient is a woman of 60 with a BMI of 34 and nothing else on her chart. Her risk
is above the threshold, so she would be offered an HbA1c.
"""

import pytest

from tests.records import (
    ADMISSION,
    IN_HOSPITAL,
    ago,
    answer,
    assess,
    bmi,
    coded,
    condition,
    creatinine,
    fasting_glucose,
    full_panel,
    glucose,
    hba1c,
    hemoglobin,
    meter_glucose,
    observation,
    order,
    patient,
    prescription,
    procedure,
    two_hour_glucose,
)

NOT_ELIGIBLE, CONFIRM, UP_TO_DATE, RECOMMEND = "not-eligible", "confirm", "up-to-date", "recommend"
INSUFFICIENT_DATA, NO_MODEL, BELOW_THRESHOLD = "insufficient-data", "no-model", "below-threshold"

DIABETES, PREDIABETES, PAST_GESTATIONAL, GESTATIONAL = "E11.9", "R73.03", "Z86.32", "O24.410"
PREGNANCY, CHILDBIRTH, HOSPICE, SICKLE_CELL, TRANSFUSION = "72892002", "66348005", "385763009", "D57.1", "116863004"
DIALYSIS, FASTING_GLUCOSE = "302497006", "1558-6"
YOUNG = patient(22)
LAST_YEAR, LONG_AGO = ago(months=14), ago(years=5)
ONE_VISIT = {"category": [coded("encounter-diagnosis", None)]}


IN_A_PAST_PREGNANCY = [
    fasting_glucose(128, "2021-03-01"),
    two_hour_glucose(205, "2021-03-01"),
    condition(GESTATIONAL, "2021-03-04"),
]


def pregnancy_status(is_pregnant, when):
    return answer("82810-3", "77386006" if is_pregnant else "60001007", when)


# fmt: off
ELIGIBILITY = [
    ("the usual patient", [], RECOMMEND),
    ("dead", [patient(deceasedBoolean=True)], NOT_ELIGIBLE),
    ("17, with an HbA1c of 9%", [patient(17), hba1c(9)], CONFIRM),
    ("diabetes, even with an HbA1c of 9%", [condition(DIABETES), hba1c(9)], NOT_ELIGIBLE),
    ("diabetes that is only provisional", [condition(DIABETES, verificationStatus=coded("provisional"))], RECOMMEND),
    ("pregnant", [patient(38), condition(PREGNANCY, ago(months=4))], NOT_ELIGIBLE),
    ("pregnant, with no date", [patient(38), condition(PREGNANCY, None)], NOT_ELIGIBLE),
    ("an undated pregnancy at 60", [condition(PREGNANCY, None)], RECOMMEND),
    ("a pregnancy left on the list for years", [condition(PREGNANCY, LONG_AGO)], RECOMMEND),
    ("pregnant by an observation", [pregnancy_status(True, ago(months=2))], NOT_ELIGIBLE),
    ("since seen not pregnant", [pregnancy_status(True, ago(months=6)), pregnancy_status(False, ago(days=3))], RECOMMEND),
    ("a due date ahead", [observation("11778-8", valueDateTime=ago(months=-3))], NOT_ELIGIBLE),
    ("gestational diabetes now", [patient(38), condition(GESTATIONAL, ago(months=1))], NOT_ELIGIBLE),
    ("the same, entered as history at 60", [condition(GESTATIONAL, ago(months=1))], RECOMMEND),
    ("obesity complicating pregnancy", [patient(40), condition("O99.213", ago(days=7))], NOT_ELIGIBLE),
    ("a pregnancy since lost", [condition("Z34.90", ago(months=6)), condition("O03.9", ago(months=5))], RECOMMEND),
    ("delivered since", [condition(PREGNANCY, ago(months=9)), procedure(CHILDBIRTH, ago(days=7))], RECOMMEND),
    ("in hospice", [condition(HOSPICE)], NOT_ELIGIBLE),
    ("a hospice visit last month", [procedure(HOSPICE)], NOT_ELIGIBLE),
    ("discharged from hospice", [condition(HOSPICE, status="resolved")], RECOMMEND),
    ("one palliative visit years ago", [condition("Z51.5", LONG_AGO, None, **ONE_VISIT)], RECOMMEND),
]

DRUGS = [
    ("insulin", [prescription("insulin glargine")], NOT_ELIGIBLE),
    ("a sulfonylurea", [prescription("glimepiride")], NOT_ELIGIBLE),
    ("a DPP-4 inhibitor", [prescription("Januvia")], NOT_ELIGIBLE),
    ("two drugs in one tablet", [prescription("Synjardy")], NOT_ELIGIBLE),
    ("insulin in hospital", [ADMISSION, prescription("insulin lispro", **IN_HOSPITAL)], RECOMMEND),
    ("insulin to take home", [ADMISSION, prescription("Lantus", category=[coded("discharge")], **IN_HOSPITAL)], NOT_ELIGIBLE),
    ("insulin left from a pregnancy", [patient(40), condition(GESTATIONAL, "2019-02-01"), prescription("insulin", "2019-03-01")], RECOMMEND),
    ("insulin that expired years ago", [prescription("insulin", None, dispenseRequest={"validityPeriod": {"end": LONG_AGO}})], RECOMMEND),
    ("insulin that expired last month", [prescription("insulin", None, dispenseRequest={"validityPeriod": {"end": ago(months=1)}})], NOT_ELIGIBLE),
    ("insulin of unknown status from years ago", [prescription("insulin", LONG_AGO, status="unknown")], RECOMMEND),
    ("an inpatient order from years ago", [ADMISSION, prescription("dapagliflozin", LONG_AGO, category=[coded("7")], **IN_HOSPITAL)], RECOMMEND),
    ("metformin", [prescription("metformin")], RECOMMEND),
    ("a GLP-1 drug", [prescription("Wegovy")], RECOMMEND),
    ("an SGLT2 drug", [prescription("dapagliflozin")], RECOMMEND),
    ("metformin and, apart, a GLP-1 drug", [prescription("metformin"), prescription("Wegovy")], RECOMMEND),
    ("metformin for prediabetes", [prescription("metformin"), condition(PREDIABETES)], RECOMMEND),
    ("HbA1c 9% on semaglutide, with no diagnosis", [prescription("semaglutide"), hba1c(9)], CONFIRM),
]

DIABETIC_RANGE = [
    ("HbA1c 6.5%", [hba1c(6.5)], CONFIRM),
    ("HbA1c 48 mmol/mol", [hba1c(48, unit="mmol/mol")], CONFIRM),
    ("HbA1c 47 mmol/mol, which rounds to 6.5%", [hba1c(47, unit="mmol/mol")], UP_TO_DATE),
    ("fasting glucose 126", [fasting_glucose(126)], CONFIRM),
    ("random glucose 11.1 mmol/L, which is 199.98 mg/dL", [glucose(11.1, unit="mmol/L")], CONFIRM),
    ("random glucose 199", [glucose(199)], RECOMMEND),
    ("2-hour glucose 200", [two_hour_glucose(200)], CONFIRM),
    ("a high HbA1c years ago, never followed up", [hba1c(7, LONG_AGO)], CONFIRM),
    ("at 85", [patient(85), hba1c(7)], CONFIRM),
    ("with an order open", [hba1c(7, LAST_YEAR), order()], CONFIRM),
    ("a high glucose after a normal HbA1c", [hba1c(5.3, LAST_YEAR), glucose(240)], CONFIRM),
    ("a high glucose, then a normal HbA1c", [glucose(240, LAST_YEAR), hba1c(5.3)], UP_TO_DATE),
    ("a high glucose and a normal HbA1c from one draw", [fasting_glucose(140), hba1c(5.3)], CONFIRM),
    ("a high glucose, then a normal random one", [glucose(240, LAST_YEAR), glucose(95)], CONFIRM),
    ("a high glucose, then a normal fasting one", [glucose(240, LAST_YEAR), fasting_glucose(90)], RECOMMEND),
    ("a high HbA1c, then a lower one", [hba1c(6.6, LAST_YEAR), hba1c(6.1)], UP_TO_DATE),
    ("a high HbA1c, then a normal fasting glucose", [hba1c(8, LAST_YEAR), fasting_glucose(90)], CONFIRM),
    ("one high fasting glucose, then a normal HbA1c", [fasting_glucose(130, LAST_YEAR), hba1c(5.5)], CONFIRM),
    ("two, then a normal HbA1c", [fasting_glucose(130, LONG_AGO), fasting_glucose(135, LAST_YEAR), hba1c(5.5)], CONFIRM),
    ("two high HbA1c, then a normal one", [hba1c(6.6, LONG_AGO), hba1c(6.7, LAST_YEAR), hba1c(5.5)], UP_TO_DATE),
    ("the same, but on metformin", [hba1c(9, LONG_AGO), hba1c(10, LAST_YEAR), prescription("metformin"), hba1c(6.3)], CONFIRM),
    ("two high fasting glucoses and a high HbA1c, then a lower HbA1c", [fasting_glucose(150, LONG_AGO), fasting_glucose(160, LAST_YEAR), hba1c(6.6, LAST_YEAR), hba1c(6.2)], CONFIRM),
    ("a high tolerance test in pregnancy, normal since", [patient(35), *IN_A_PAST_PREGNANCY, hba1c(5.2)], UP_TO_DATE),
    ("the same, with no test since", [patient(35), *IN_A_PAST_PREGNANCY], RECOMMEND),
    ("9.8 with no unit, since a normal HbA1c", [YOUNG, hba1c(5.4, LAST_YEAR), hba1c(9.8, unit=None)], CONFIRM),
    ("17 with no unit, since a normal HbA1c", [YOUNG, hba1c(5.4, LAST_YEAR), hba1c(17, unit=None)], RECOMMEND),
    ("20.5%, which is past the plausible range", [YOUNG, hba1c(5.4, LAST_YEAR), hba1c(20.5)], RECOMMEND),
    ("10% on the Japanese scale", [YOUNG, observation("62388-4", 10, "%")], RECOMMEND),
    ("5.2 with no unit, since a normal HbA1c", [YOUNG, hba1c(5.4, LAST_YEAR), hba1c(5.2, unit=None)], UP_TO_DATE),
    ("a high meter reading", [YOUNG, meter_glucose(260)], RECOMMEND),
    ("a high glucose during an admission", [YOUNG, ADMISSION, glucose(260, **IN_HOSPITAL)], RECOMMEND),
    ("a high HbA1c during an admission", [ADMISSION, hba1c(9, **IN_HOSPITAL)], CONFIRM),
    ("a high meter reading since a normal HbA1c", [hba1c(5.2, LAST_YEAR), meter_glucose(260)], RECOMMEND),
    ("a high meter reading, checked that day", [meter_glucose(260), hba1c(5.2)], UP_TO_DATE),
]

UP_TO_DATE_OR_DUE = [
    ("no birth date", [patient(birthDate=None)], INSUFFICIENT_DATA),
    ("no birth date, but an HbA1c of 9%", [patient(birthDate=None), hba1c(9)], CONFIRM),
    ("an order 89 days old", [order(when=ago(days=89))], UP_TO_DATE),
    ("an order 90 days old", [order(when=ago(days=90))], RECOMMEND),
    ("an unsigned order", [order(status="draft")], UP_TO_DATE),
    ("an order for next week", [order(when=None, occurrenceDateTime=ago(days=-7))], UP_TO_DATE),
    ("a revoked order", [order(status="revoked")], RECOMMEND),
    ("a completed order with no result", [order(status="completed")], RECOMMEND),
    ("an order not to test", [order(doNotPerform=True)], RECOMMEND),
    ("an order for another test", [order("2093-3")], RECOMMEND),
    ("a normal HbA1c 30 months old", [hba1c(5.2, ago(months=30))], UP_TO_DATE),
    ("a normal HbA1c 36 months old", [hba1c(5.2, ago(months=36))], UP_TO_DATE),
    ("a normal HbA1c a day older", [hba1c(5.2, ago(months=36, days=1))], RECOMMEND),
    ("HbA1c 5.7% 11 months old", [YOUNG, hba1c(5.7, ago(months=11))], UP_TO_DATE),
    ("HbA1c 5.7% 14 months old", [YOUNG, hba1c(5.7, LAST_YEAR)], RECOMMEND),
    ("HbA1c 5.9% once, and normal since", [hba1c(5.9, LONG_AGO), hba1c(5.4, LAST_YEAR)], UP_TO_DATE),
    ("prediabetes, tested last month", [condition(PREDIABETES), hba1c(5.4)], UP_TO_DATE),
    ("prediabetes, tested 14 months ago", [YOUNG, condition(PREDIABETES), hba1c(5.4, LAST_YEAR)], RECOMMEND),
    ("IFG, tested 14 months ago", [YOUNG, fasting_glucose(105), hba1c(5.4, LAST_YEAR)], RECOMMEND),
    ("IFG older than any look-back", [YOUNG, fasting_glucose(105, ago(years=3))], RECOMMEND),
    ("impaired glucose tolerance", [YOUNG, two_hour_glucose(160)], RECOMMEND),
    ("past gestational diabetes", [YOUNG, condition(PAST_GESTATIONAL)], RECOMMEND),
    ("the same, tested 14 months ago", [YOUNG, condition(PAST_GESTATIONAL), hba1c(5.2, LAST_YEAR)], UP_TO_DATE),
    ("a normal HbA1c, but in the last trimester", [hba1c(5, ago(months=15)), procedure(CHILDBIRTH, LAST_YEAR)], RECOMMEND),
    ("prediabetes at 85", [patient(85), condition(PREDIABETES)], RECOMMEND),
    ("80", [patient(80)], RECOMMEND),
    ("81", [patient(81)], NO_MODEL),
    ("sex unknown", [patient(gender="unknown")], RECOMMEND),
    ("22", [YOUNG], BELOW_THRESHOLD),
]

# The last column is the test, which is an HbA1c in all the tables above but for a recent delivery.
CHOICE_OF_TEST = [
    ("sickle cell disease", [condition(SICKLE_CELL)], RECOMMEND, "fasting-glucose"),
    ("sickle cell trait", [condition("D57.3")], RECOMMEND, "hba1c"),
    ("hemolytic anemia", [condition("D59.10")], RECOMMEND, "fasting-glucose"),
    ("hemolysis long over", [condition("D59.10", status="resolved")], RECOMMEND, "hba1c"),
    ("G6PD deficiency", [condition("D75.A")], RECOMMEND, "fasting-glucose"),
    ("HIV", [condition("B20")], RECOMMEND, "fasting-glucose"),
    ("dialysis", [procedure(DIALYSIS, ago(days=2))], RECOMMEND, "fasting-glucose"),
    ("dialysis once, years ago", [procedure(DIALYSIS, LONG_AGO)], RECOMMEND, "hba1c"),
    ("erythropoietin", [prescription("epoetin alfa")], RECOMMEND, "fasting-glucose"),
    ("a transfusion last month", [procedure(TRANSFUSION)], RECOMMEND, "fasting-glucose"),
    ("a transfusion not given", [procedure(TRANSFUSION, status="not-done")], RECOMMEND, "hba1c"),
    ("a transfusion 4 months ago", [procedure(TRANSFUSION, ago(months=4))], RECOMMEND, "hba1c"),
    ("an HbA1c just after it", [procedure(TRANSFUSION, ago(months=6)), hba1c(5, ago(months=5))], RECOMMEND, "hba1c"),
    ("a high HbA1c just after it", [YOUNG, procedure(TRANSFUSION, ago(months=6)), hba1c(7, ago(months=5))], RECOMMEND, "hba1c"),
    ("a high HbA1c from before a transfusion", [YOUNG, hba1c(11, ago(months=3)), procedure(TRANSFUSION)], CONFIRM, "fasting-glucose"),
    ("HIV, which lowers HbA1c, and yet 10%", [YOUNG, condition("Z21"), hba1c(10)], RECOMMEND, "fasting-glucose"),
    ("a lactation visit 10 months after delivery", [procedure(CHILDBIRTH, ago(months=10)), condition("Z39.1", ago(days=20))], RECOMMEND, "hba1c"),
    ("a postpartum visit, with no delivery recorded", [condition("Z39.2", ago(days=20))], RECOMMEND, "fasting-glucose"),
    ("an old pregnancy closed last week", [condition(PREGNANCY, LONG_AGO, abatementDateTime=ago(days=7))], RECOMMEND, "hba1c"),
    ("12 weeks after delivery", [procedure(CHILDBIRTH, ago(weeks=12))], RECOMMEND, "fasting-glucose"),
    ("13 weeks after delivery", [procedure(CHILDBIRTH, ago(weeks=13))], RECOMMEND, "hba1c"),
    ("a pregnancy just resolved", [condition(PREGNANCY, ago(months=10), abatementDateTime=ago(days=20))], RECOMMEND, "fasting-glucose"),
    ("sickle cell: a normal HbA1c does not reassure", [condition(SICKLE_CELL), hba1c(4.8)], RECOMMEND, "fasting-glucose"),
    ("sickle cell: a high HbA1c does not alarm", [YOUNG, condition(SICKLE_CELL), hba1c(7)], BELOW_THRESHOLD, "fasting-glucose"),
    ("sickle cell: nor does one with no unit", [YOUNG, condition(SICKLE_CELL), hba1c(9.8, unit=None)], BELOW_THRESHOLD, "fasting-glucose"),
    ("sickle cell: an HbA1c on order", [condition(SICKLE_CELL), order()], RECOMMEND, "fasting-glucose"),
    ("sickle cell: a fasting glucose on order", [condition(SICKLE_CELL), order(FASTING_GLUCOSE)], UP_TO_DATE, "fasting-glucose"),
    ("sickle cell: a normal fasting glucose", [condition(SICKLE_CELL), fasting_glucose(90, LAST_YEAR)], UP_TO_DATE, "fasting-glucose"),
    ("sickle cell: IFG 14 months ago", [YOUNG, condition(SICKLE_CELL), fasting_glucose(110, LAST_YEAR)], RECOMMEND, "fasting-glucose"),
    ("sickle cell: a high fasting glucose", [condition(SICKLE_CELL), fasting_glucose(140)], CONFIRM, "fasting-glucose"),
    (
        "sickle cell: a plain glucose that answered the order",
        [condition(SICKLE_CELL), order(FASTING_GLUCOSE, ago(days=200), status="completed"), glucose(90, ago(days=198))],
        UP_TO_DATE,
        "fasting-glucose",
    ),
]
# fmt: on


def cases(table):
    return [pytest.param(*case[1:], id=case[0]) for case in table]


@pytest.mark.parametrize(("chart", "decision"), cases(ELIGIBILITY + DRUGS + DIABETIC_RANGE + UP_TO_DATE_OR_DUE))
def test_decision(chart, decision):
    found = assess(bmi(34), *chart)
    assert found.decision == decision
    assert bool(found.advice and found.advice.topic != "prediabetes") is (decision in (RECOMMEND, CONFIRM))
    shown = {"urgent": ["critical"], "high": ["warning"], "normal": ["info"]}.get(
        found.advice and found.advice.priority, []
    )
    assert [card["indicator"] for card in found.cards] == shown
    assert decision != CONFIRM or found.advice.priority in ("high", "urgent")


@pytest.mark.parametrize(("chart", "decision", "test"), cases(CHOICE_OF_TEST))
def test_choice_of_test(chart, decision, test):
    found = assess(bmi(34), *chart)
    assert (found.decision, found.test) == (decision, test)


@pytest.mark.parametrize(
    ("chart", "criteria_met"),
    [
        ([hba1c(6.8, LAST_YEAR), hba1c(7)], True),
        ([hba1c(6.8), fasting_glucose(140)], True),
        ([fasting_glucose(130, LONG_AGO), fasting_glucose(135, LAST_YEAR), hba1c(5.5)], True),
        ([hba1c(6.8), hba1c(51, unit="mmol/mol")], False),
        ([glucose(220, LAST_YEAR), glucose(230)], False),
        ([hba1c(6.8, LONG_AGO), hba1c(6, LAST_YEAR), hba1c(7)], False),
    ],
)
def test_two_diagnostic_results_in_a_row_ask_for_a_review_and_offer_no_order(chart, criteria_met):
    [card] = assess(*chart).cards
    assert ("criteria for diabetes are met" in card["summary"]) is criteria_met
    [suggestion] = card["suggestions"]
    assert suggestion["actions"][0]["resource"]["resourceType"] == ("Condition" if criteria_met else "ServiceRequest")


def test_a_confirm_card_names_an_open_order_and_offers_no_second_one():
    [card] = assess(hba1c(7, LAST_YEAR), order(when="2024-05-20")).cards
    assert "dated 2024-05-20 is open" in card["detail"]
    assert card["summary"].endswith("a test is on order")
    assert "suggestions" not in card


DAY, DRAWN = "2024-05-20", "2024-05-20T10:00:00Z"
FIRST = {"basedOn": [{"reference": "ServiceRequest/first"}]}

# fmt: off
ORDERS_ON_THE_DAY = [
    ("its own, left open", [order(when=ago(days=40)), hba1c(7, ago(days=38))], False),
    ("its own, of the same day", [order(when=DAY), hba1c(7, DAY)], False),
    ("its own, by basedOn", [order(when="2024-05-20T15:00:00Z", id="first"), hba1c(7, DRAWN, **FIRST)], False),
    ("an add-on", [hba1c(7, DRAWN), order(when="2024-05-20T10:05:00Z")], False),
    ("a late add-on", [hba1c(7, DRAWN, issued="2024-05-20T18:00:00Z"), order(when="2024-05-20T15:00:00Z")], False),
    ("two before the draw", [*(order(when=f"2024-05-20T0{hour}:00:00Z") for hour in (8, 9)), hba1c(7, DRAWN)], False),
    ("its own, after last year's", [order(when=ago(days=80), status="completed"), hba1c(6, ago(days=79)), order(when=DAY), hba1c(7, DAY)], False),
    ("added on the next day", [hba1c(7, DRAWN, issued="2024-05-21T14:00:00Z"), order(when="2024-05-21T11:00:00Z")], False),
    ("the same, by basedOn", [hba1c(7, DAY, **FIRST), order(when="2024-05-21", id="first")], False),
    ("its own, after one never done", [order(when=ago(days=85)), order(when=DAY), hba1c(7, DAY)], False),
    ("that afternoon", [hba1c(7, DRAWN), order(when="2024-05-20T15:00:00Z")], True),
    ("after a rapid test", [hba1c(7, DRAWN, issued="2024-05-20T10:10:00Z"), order(when="2024-05-20T10:20:00Z")], True),
    ("beside a completed one", [order(when=DAY, status="completed"), hba1c(7, DAY), order(when=DAY)], True),
    ("beside one left open", [order(when=ago(days=15)), hba1c(7, DAY), order(when=DAY)], True),
    ("not the one it is based on", [order(when=DAY, id="first"), hba1c(7, DAY, **FIRST), order(when=DAY)], True),
    ("for that result", [hba1c(7, DAY, id="high"), order(when=DAY, reasonReference=[{"reference": "Observation/high"}])], True),
]
# fmt: on


@pytest.mark.parametrize(("chart", "is_open"), cases(ORDERS_ON_THE_DAY))
def test_a_repeat_is_told_from_the_order_that_gave_the_result(chart, is_open):
    assert assess(*chart).advice.is_on_order is is_open


def test_a_model_that_covers_a_patient_due_by_guideline_still_gives_its_risk():
    found = assess(YOUNG, bmi(22), condition(PAST_GESTATIONAL))
    assert found.decision == RECOMMEND
    assert found.risk < found.estimate.threshold
    assert assess(bmi(34), condition(PREDIABETES)).risk is None


def test_below_the_threshold_is_not_advice_against_screening():
    assert "This is not advice against routine screening." in assess(YOUNG, bmi(22)).reasons


@pytest.mark.parametrize(
    ("chart", "caution"),
    [
        ([condition("D57.3")], "hemoglobin trait"),
        ([condition("D50.9")], "Iron deficiency"),
        ([hemoglobin(10.5)], "anemia"),
        ([creatinine(3)], "eGFR was"),
        ([condition("Z79.4")], "Long-term use"),
        ([condition(DIABETES, verificationStatus=coded("unconfirmed"))], "unconfirmed"),
    ],
)
def test_cautions(chart, caution):
    assert caution in assess(bmi(34), *chart).cards[0]["detail"]
    assert caution not in assess(bmi(34)).cards[0]["detail"]


def test_ages_and_intervals_are_settings():
    assert assess(bmi(34), hba1c(5.2, ago(months=30)), rules={"retest_months": 24}).decision == RECOMMEND
    assert assess(hba1c(6, ago(months=7)), rules={"prediabetes_retest_months": 6}).decision == RECOMMEND
    assert assess(bmi(34), order(), rules={"open_order_days": 14}).decision == RECOMMEND
    assert assess(*full_panel(), rules={"max_model_age": 55}, guideline="none").decision == NO_MODEL
    assert assess(YOUNG, rules={"min_age": 25}).decision == NOT_ELIGIBLE
