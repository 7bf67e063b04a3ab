"""Who is due and how urgently, as tables of cases: the situation, the chart, and the decision, priority and test.

Unless a case says otherwise, the patient is a lean woman of 30, whom no risk and no guideline makes due.
"""

import csv

import pytest
from hypothesis import given

import glycue
from tests.cards.rules import check_card
from tests.conftest import need
from tests.records import (
    ADMISSION,
    ASIAN,
    BLACK,
    ICD10,
    IN_HOSPITAL,
    RECENTLY,
    WHITE,
    ago,
    assess,
    bmi,
    coded,
    condition,
    fasting_glucose,
    glucose,
    hba1c,
    meter_glucose,
    observation,
    order,
    patient,
    prescription,
    race,
    two_hour_glucose,
)
from tests.test_properties import charts

CHILD, OLD = patient(12), patient(85)
YESTERDAY, LAST_YEAR, LONG_AGO = ago(days=1), ago(months=14), ago(years=6)
VISIT = {"category": [coded("encounter-diagnosis", None)]}
STRAY = condition("E11.9", LONG_AGO, **VISIT)
GDM = condition("O24.410", ago(months=6))
NONE = ("below-threshold", None, "hba1c")
TESTED, OUT = ("up-to-date", None, "hba1c"), ("not-eligible", None, "hba1c")
DUE, SOON = ("recommend", "normal", "hba1c"), ("recommend", "high", "hba1c")
CONFIRM, URGENT = ("confirm", "high", "hba1c"), ("confirm", "urgent", "hba1c")
OGTT = ("recommend", "normal", "ogtt")
REPEAT_FASTING, REPEAT_OGTT = ("confirm", "high", "fasting-glucose"), ("confirm", "high", "ogtt")
FOR_A_WEEK = {"dispenseRequest": {"expectedSupplyDuration": {"value": 7, "code": "d"}}}
IN_REMISSION = condition("E11.9", ago(years=8), status="remission")

# fmt: off
RAISED = [
    ("glucose 140", [glucose(140)], SOON),
    ("7.8 mmol/L, at 85", [OLD, glucose(7.8, unit="mmol/L")], SOON),
    ("185 in a child", [CHILD, glucose(185)], SOON),
    ("150 on metformin", [glucose(150), prescription("metformin")], SOON),
    ("190, since a normal HbA1c", [hba1c(5.2, LAST_YEAR), glucose(190)], SOON),
    ("190, two months after a normal HbA1c", [hba1c(5.2, ago(months=3)), glucose(190)], TESTED),
    ("190, then a normal HbA1c", [glucose(190, LAST_YEAR), hba1c(5.2)], TESTED),
    ("190, with a test on order", [glucose(190), order(when=YESTERDAY)], TESTED),
    ("190, long after an order", [glucose(190, YESTERDAY), order(when=ago(days=80))], SOON),
    ("145, four years ago", [glucose(145, ago(years=4))], SOON),
    ("145, six years ago", [glucose(145, LONG_AGO), glucose(88)], NONE),
    ("150 in a stay", [ADMISSION, glucose(150, LAST_YEAR, **IN_HOSPITAL), glucose(88)], NONE),
    ("139, and 88 since", [glucose(139, LAST_YEAR), glucose(88)], NONE),
    ("likely diabetes, with no raised glucose", [patient(62), bmi(41), glucose(132)], SOON),
]
VERY_HIGH = [
    ("HbA1c 10", [hba1c(10, YESTERDAY)], URGENT),
    ("86 mmol/mol", [hba1c(86, YESTERDAY, "mmol/mol")], URGENT),
    ("HbA1c 9.9", [hba1c(9.9, YESTERDAY)], CONFIRM),
    ("glucose 300, 30 days ago", [glucose(300, ago(days=30))], URGENT),
    ("glucose 300, 31 days ago", [glucose(300, ago(days=31))], CONFIRM),
    ("420, and two lower ones since", [glucose(n, ago(days=d)) for n, d in ((420, 9), (230, 5), (210, 2))], URGENT),
    ("420, with a test on order", [glucose(420, ago(days=3)), order(when=YESTERDAY)], URGENT),
    ("310 on a meter", [meter_glucose(310, YESTERDAY)], ("recommend", "urgent", "hba1c")),
    ("210 on a meter", [meter_glucose(210, YESTERDAY)], SOON),
    ("420 in a stay", [ADMISSION, glucose(420, YESTERDAY, **IN_HOSPITAL)], SOON),
    ("420 in a known diabetic", [glucose(420, YESTERDAY), condition("E11.9")], OUT),
    ("6.6% in a child, last year", [CHILD, hba1c(6.6, LAST_YEAR)], URGENT),
    ("a child's, since settled", [CHILD, glucose(210, LAST_YEAR), hba1c(5.1)], OUT),
    ("a child's from a stay long ago", [CHILD, ADMISSION, glucose(210, LAST_YEAR, **IN_HOSPITAL)], OUT),
    ("a fasting 130, then a lower HbA1c", [fasting_glucose(130, LAST_YEAR), hba1c(5.5)], REPEAT_FASTING),
    ("with a lower HbA1c", [fasting_glucose(140, YESTERDAY), hba1c(5.4, YESTERDAY)], REPEAT_FASTING),
    ("a 2-hour 230, then a lower HbA1c", [two_hour_glucose(230, LAST_YEAR), hba1c(5.6)], REPEAT_OGTT),
    ("420, then an HbA1c that lags", [glucose(420, ago(days=5)), hba1c(6.1, YESTERDAY)], ("confirm", "urgent", "fasting-glucose")),
    ("450 on a meter, with one that lags", [CHILD, meter_glucose(450, YESTERDAY), hba1c(5.5, YESTERDAY)], ("recommend", "urgent", "hba1c")),
    ("420 in a stay, with a normal HbA1c", [ADMISSION, glucose(420, YESTERDAY, **IN_HOSPITAL), hba1c(5.2, YESTERDAY)], TESTED),
    ("450 on a meter, then 210 in a stay", [meter_glucose(450, ago(days=2)), ADMISSION, glucose(210, YESTERDAY, **IN_HOSPITAL)], ("recommend", "urgent", "hba1c")),
    ("350 on a child's meter, six weeks ago", [CHILD, meter_glucose(350, ago(weeks=6))], SOON),
    ("HbA1c 13, where it misleads", [hba1c(13, YESTERDAY), condition("B20")], ("recommend", "urgent", "fasting-glucose")),
    ("HbA1c 21, too high to be read", [hba1c(21, YESTERDAY)], SOON),
    ("HI on a meter", [observation("41653-7", when=YESTERDAY, valueString="HI")], SOON),
    ("450, with no unit", [glucose(450, YESTERDAY, unit=None)], SOON),
    ("then two lower", [fasting_glucose(130, LONG_AGO), hba1c(5.4, LAST_YEAR), hba1c(5.5)], TESTED),
]
GROUPS = [
    ("semaglutide", [prescription("semaglutide")], DUE),
    ("metformin at 85", [OLD, prescription("metformin")], DUE),
    ("metformin, tested", [prescription("metformin"), hba1c(5.2, LAST_YEAR)], TESTED),
    ("olanzapine, tested last year", [prescription("olanzapine"), hba1c(5.2, LAST_YEAR)], DUE),
    ("olanzapine, tested this year", [prescription("olanzapine"), hba1c(5.2)], TESTED),
    ("olanzapine, stopped", [prescription("olanzapine", status="stopped")], NONE),
    ("HIV", [condition("B20"), fasting_glucose(90, LAST_YEAR)], ("recommend", "normal", "fasting-glucose")),
    ("prednisone for a month", [prescription("prednisone")], NONE),
    ("prednisone for four, tested before it", [prescription("prednisone", ago(months=4)), hba1c(5.2, ago(months=5))], DUE),
    ("a week's prednisone, left open", [prescription("prednisone", ago(months=6), **FOR_A_WEEK)], NONE),
    ("a dose pack, left open", [prescription("methylprednisolone 4 mg dose pack", LAST_YEAR)], NONE),
    ("acute pancreatitis last month", [condition("K85.90", RECENTLY)], NONE),
    ("four months ago, tested then", [condition("K85.90", ago(months=4)), hba1c(5.2, ago(months=4))], DUE),
    ("chronic pancreatitis", [condition("K86.1")], DUE),
    ("cystic fibrosis, with a recent HbA1c", [condition("E84.9"), hba1c(5.2)], OGTT),
    ("with a recent tolerance test", [condition("E84.9"), two_hour_glucose(120)], ("up-to-date", None, "ogtt")),
    ("with one of unstated load", [condition("E84.9"), observation("20436-2", 120, "mg/dL")], ("up-to-date", None, "ogtt")),
    ("with one on order", [condition("E84.9"), order("72171-2")], ("up-to-date", None, "ogtt")),
    ("with an HbA1c of 7", [condition("E84.9"), hba1c(7)], CONFIRM),
    ("with a 2-hour 230", [condition("E84.9"), two_hour_glucose(230)], REPEAT_OGTT),
    ("and lower HbA1c results since", [condition("E84.9"), two_hour_glucose(230, LONG_AGO), hba1c(5.4, LAST_YEAR), hba1c(5.5)], REPEAT_OGTT),
    ("a transplant last month", [condition("Z94.0", RECENTLY)], NONE),
    ("four months ago", [condition("Z94.0", ago(months=4))], OGTT),
    ("years ago", [condition("Z94.0", LONG_AGO), hba1c(5.2, LAST_YEAR)], DUE),
    ("two weeks after gestational diabetes", [GDM, condition("O80", ago(weeks=2))], ("not-eligible", None, "fasting-glucose")),
    ("seven weeks after", [GDM, condition("O80", ago(weeks=7))], OGTT),
    ("four months after", [GDM, condition("O80", ago(months=4))], DUE),
    ("remission", [condition("E11.9"), hba1c(8, LONG_AGO), condition("E11.A", ago(years=2))], DUE),
    ("remission, tested", [condition("E11.A"), hba1c(5.9)], TESTED),
    ("remission as a status", [IN_REMISSION, fasting_glucose(180, ago(years=7)), hba1c(5.4)], TESTED),
    ("as a status, relapsed", [IN_REMISSION, hba1c(5.4, LAST_YEAR), hba1c(7.2)], CONFIRM),
    ("remission, relapsed", [condition("E11.A"), hba1c(7.2)], CONFIRM),
    ("remission, and diabetes coded since", [condition("E11.A"), condition("E11.9", LAST_YEAR)], OUT),
    ("remission, on glipizide", [condition("E11.A"), prescription("glipizide")], OUT),
]
ELIGIBILITY = [
    ("one old visit code, and a normal HbA1c", [STRAY, hba1c(5.2, LONG_AGO)], NONE),
    ("with no HbA1c", [STRAY], OUT),
    ("on the problem list", [condition("E11.9", LONG_AGO), hba1c(5.2, LONG_AGO)], OUT),
    ("at two visits", [STRAY, condition("E11.9", ago(years=5), **VISIT), hba1c(5.2, LONG_AGO)], OUT),
    ("with a complication", [STRAY, condition("E11.319", LONG_AGO, **VISIT), hba1c(5.2, LONG_AGO)], OUT),
    ("two years ago", [condition("E11.9", ago(years=2), **VISIT), hba1c(5.2, LAST_YEAR)], OUT),
    ("once on metformin", [STRAY, hba1c(5.2, LONG_AGO), prescription("metformin", LONG_AGO, status="stopped")], OUT),
    ("once high", [STRAY, hba1c(5.2, LONG_AGO), glucose(230, ago(years=7))], OUT),
    ("severe dementia", [patient(60), bmi(34), condition("F03.C0")], OUT),
    ("mild dementia", [patient(60), bmi(34), condition("F03.A0")], DUE),
    ("40, with a BMI of 26", [patient(40), bmi(26, YESTERDAY)], ("recommend", "low", "hba1c")),
]
# fmt: on


def advice(*chart, **settings):
    has_own = any(each["resourceType"] == "Patient" for each in chart)
    found = assess(*(() if has_own else [patient(30)]), bmi(22, ago(months=2)), *chart, **settings)
    return found.decision, found.advice and found.advice.priority, found.test


@pytest.mark.parametrize(
    ("chart", "expected"), [pytest.param(*case[1:], id=case[0]) for case in RAISED + VERY_HIGH + GROUPS + ELIGIBILITY]
)
def test_advice(chart, expected):
    assert advice(*chart) == expected


def test_every_shared_case_holds(data):
    need((folder := data.parent / "cases" / "care").is_dir(), "no cases beside the test data")
    with (folder / "expected.tsv").open() as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    assert len(cases) >= 20
    for case in cases:
        found = glycue.assess(folder / case["file"], as_of=case["as_of"]).to_dict()
        found |= found["advice"] or {}
        for name in ("decision", "test", "topic", "priority"):
            assert not case[name] or found[name] in case[name].split("|"), (case["file"], name)


@pytest.mark.parametrize(
    ("settings", "chart", "expected"),
    [
        ({"guideline": "ada"}, [patient(36)], ("recommend", "low", "hba1c")),
        ({"guideline": "none"}, [patient(40), bmi(26, YESTERDAY)], NONE),
        ({"profile": "hong-kong"}, [bmi(24, YESTERDAY)], ("recommend", "low", "hba1c")),
        ({"diabetes_model": "none"}, [patient(62), bmi(41), glucose(132)], DUE),
        ({"thresholds": {"routine-ehr-diabetes": 0.9}}, [patient(62), bmi(41), glucose(132)], DUE),
        ({"rules": {"urgent_hba1c": 9}}, [hba1c(9, YESTERDAY)], URGENT),
        ({"rules": {"urgent_in_children": False}}, [CHILD, hba1c(7)], CONFIRM),
        ({"groups": {"antipsychotics": {"enabled": False}}}, [prescription("olanzapine")], NONE),
        ({"groups": {"antipsychotics": {"months": 24}}}, [prescription("olanzapine"), hba1c(5.2, LAST_YEAR)], TESTED),
        ({"groups": {"pcos": {"label": "PCOS", "concepts": ["pcos"], "test": "ogtt"}}}, [condition("E28.2")], OGTT),
        (
            {"groups": {"own": {"label": "MASLD", "diagnoses": [{"system": ICD10, "code": "K76.0"}]}}},
            [condition("K76.0")],
            DUE,
        ),
        (
            {"local_codes": [{"system": ICD10, "code": "Z66", "concept": "excluded"}]},
            [condition("Z66"), glucose(150)],
            OUT,
        ),
    ],
)
def test_a_sites_settings(settings, chart, expected):
    assert advice(*chart, **settings) == expected != advice(*chart)


@pytest.mark.parametrize("group", [{"label": "x"}, {"label": "x", "concepts": ["bmi"]}, {"concepts": ["pcos"]}])
def test_a_group_that_could_hold_nobody_is_refused(group):
    with pytest.raises(ValueError, match=r"groups\.own"):
        glycue.Settings(groups={"own": group})


@pytest.mark.parametrize(("cards_from", "shown"), [("urgent", 1), ("high", 2), ("normal", 3), ("low", 4)])
def test_cards_from(cards_from, shown):
    by_priority = [hba1c(12, YESTERDAY)], [hba1c(7)], [bmi(34)], [patient(40), bmi(26)]
    found = [len(assess(*chart, cards_from=cards_from).cards) for chart in by_priority]
    assert found == [1] * shown + [0] * (4 - shown)


def test_an_urgent_card_restates_the_results_and_never_offers_the_test_just_done():
    [both] = assess(hba1c(12.8, YESTERDAY), glucose(420, YESTERDAY)).cards
    assert (both["indicator"], "suggestions" in both) == ("critical", False)
    assert all(part in both["summary"] for part in ("12.8%", "420 mg/dL", "please review"))
    assert "suggestions" not in assess(hba1c(11, YESTERDAY)).cards[0]
    assert assess(glucose(420, YESTERDAY)).cards[0]["suggestions"][0]["label"] == "Order an HbA1c"


def test_a_card_names_a_steroid_that_may_explain_a_glucose():
    def detail(result, begun):
        return assess(result, prescription("prednisone 20 mg", begun)).cards[0]["detail"]

    assert "prednisone 20 mg, which can raise glucose" in detail(glucose(215, YESTERDAY), ago(days=4))
    assert "prednisone" not in detail(glucose(215), YESTERDAY) + detail(hba1c(7, YESTERDAY), ago(days=4))


@pytest.mark.parametrize(("begun", "is_named"), [(ago(days=14), True), (ago(days=40), False)])
def test_a_steroid_is_named_after_its_course_if_the_glucose_was_drawn_in_it(begun, is_named):
    course = prescription("prednisone", begun, status="completed", **FOR_A_WEEK)
    assert ("then on prednisone" in assess(glucose(260, ago(days=10)), course).cards[0]["detail"]) == is_named


def test_an_order_names_no_special_group():
    [card] = assess(patient(30), bmi(22), condition("B20")).cards
    assert "HIV" in card["summary"]
    assert card["suggestions"][0]["actions"][0]["resource"]["reasonCode"][0]["text"] == "Screening for diabetes"


def test_a_card_is_about_the_highest_of_several_meter_readings():
    [card] = assess(meter_glucose(450, ago(days=2)), meter_glucose(210, YESTERDAY)).cards
    assert all("450 mg/dL" in card[part] for part in ("summary", "detail"))


def test_likely_diabetes_is_given_as_its_chance():
    found = assess(patient(62), bmi(41), glucose(132))
    assert found.cards[0]["summary"] == f"{found.diabetes_risk:.0%} risk of undiagnosed diabetes: consider an HbA1c"


def test_a_glucose_from_a_stay_does_not_make_diabetes_likely():
    stay = assess(bmi(24), ADMISSION, glucose(185, **IN_HOSPITAL))
    assert (stay.diabetes_risk, stay.advice.priority) == (assess(bmi(24)).diabetes_risk, "normal")


@pytest.mark.parametrize("more", [[], [glucose(132)]])
def test_no_risk_is_shown_where_hba1c_misleads(more):
    found = assess(patient(62), bmi(41), condition("D57.1"), *more)
    assert "%" not in " ".join([found.cards[0]["summary"], found.cards[0]["detail"], *found.reasons])


@pytest.mark.parametrize(
    ("codes", "shown"),
    [(["1002-5"], "American Indian or Alaska Native"), ([WHITE, ASIAN], "White, Asian"), ([BLACK], "Black")],
)
def test_race_is_shown_as_recorded_and_is_never_the_reason(codes, shown):
    found = assess(patient(55, extension=[race(*codes)]), bmi(34))
    said = " ".join([found.cards[0]["summary"], found.cards[0]["detail"], *found.reasons])
    assert found.predictors["race"].show() == shown
    assert [word for word in ("Other", *shown.split(", ")) if word in said] == []
    assert "The estimate uses race." in said
    assert "race" not in assess(bmi(34), use_race=False).cards[0]["detail"]


@pytest.mark.parametrize(
    ("chart", "code"), [([bmi(34)], "Z13.1"), ([glucose(150)], "R73.09"), ([condition("R73.03")], "R73.03")]
)
def test_an_order_carries_a_coded_reason(chart, code):
    [reason] = assess(*chart).cards[0]["suggestions"][0]["actions"][0]["resource"]["reasonCode"]
    assert reason["coding"][0]["code"] == code


@given(charts)
def test_every_card_is_brief(chart):
    wordy = prescription("prednisone " * 30, LAST_YEAR), condition("D57.3"), condition("K86.1"), hba1c(5, unit="g/L")
    for card in [*assess(*chart).cards, *assess(*chart, *wordy).cards]:
        check_card(card)
        assert 0 < len(card["detail"].split()) <= 70
