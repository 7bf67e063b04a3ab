"""Which model's card a chart gets through the hook."""

import pytest

import glycue
from tests.cards.rules import check_card
from tests.fake_ehr import FakeEhr, cards
from tests.records import (
    ago,
    assess,
    bmi,
    cholesterol,
    coded,
    condition,
    fasting_glucose,
    glucose,
    hdl,
    hip,
    observation,
    patient,
    relative,
    smoking,
    waist,
)

LIFESTYLE = {"vigorous_minutes": (0, "min/wk"), "fruit_servings": (12, "/mo")}
LOCAL_CODES = [{"system": "urn:site", "code": name, "concept": name} for name in LIFESTYLE]
HABITS = [
    *(observation(coded(name, "urn:site"), *amount) for name, amount in LIFESTYLE.items()),
    *(smoking(), observation("93832-4", 6, "h")),
]
BODY = [bmi(31), waist(102), hip(104), observation("8480-6", 135, "mm[Hg]")]
LIPIDS = [cholesterol(210), hdl(38), observation("2571-8", 220, "mg/dL")]
DIABETIC_MOTHER, HYPERTENSION = relative("MTH", "44054006"), condition("I10")
NOW, PREDIABETES = "undiagnosed prediabetes or diabetes now", "undiagnosed prediabetes or diabetes"


def card_for(*chart, **settings):
    [card] = cards(FakeEhr(*chart, **settings).open_chart())
    check_card(card)
    return card


@pytest.mark.parametrize(
    ("profile", "chart", "model", "outcome"),
    [
        ("us", [*BODY, *HABITS], "routine-ehr", PREDIABETES),
        ("hong-kong", [*BODY, *HABITS], "hong-kong-lr", NOW),
        ("hong-kong", BODY, "hong-kong-xgb-refit", NOW),
        ("hong-kong", [*BODY, HYPERTENSION], "routine-ehr", PREDIABETES),
        ("hong-kong", [bmi(31)], "routine-ehr", PREDIABETES),
        ("china", [*BODY, fasting_glucose(5.4, unit="mmol/L")], "guangzhou-bn-refit", "diabetes within 4 years"),
        ("china", [*BODY, fasting_glucose(6.4, unit="mmol/L")], "guangzhou-bn-refit", "diabetes within 4 years"),
        ("china", [*BODY, HYPERTENSION], "guangzhou-bn", "diabetes within about 4 years"),
        # With neither a fasting glucose nor a waist, both networks would be little better than blind.
        ("china", [bmi(31), HYPERTENSION], "routine-ehr", PREDIABETES),
        ("china", [patient(45), *BODY, *LIPIDS, DIABETIC_MOTHER], "routine-ehr", PREDIABETES),
    ],
)
def test_a_profile_gives_the_card_of_the_expected_model(profile, chart, model, outcome):
    card = card_for(*chart, profile=profile, local_codes=LOCAL_CODES, diabetes_model="none")
    assert card["source"]["url"].endswith(f"/models/{model}")
    found = assess(*chart, profile=profile, local_codes=LOCAL_CODES, diabetes_model="none")
    assert found.estimate.model.card.predicts.startswith(outcome)
    assert (f"% risk of {outcome}" in card["summary"]) == found.by_model


@pytest.mark.parametrize(
    ("profile", "chart"),
    [
        ("china", [waist(110), bmi(38)]),
        ("china", [bmi(24), fasting_glucose(92, ago(months=20))]),
        ("hong-kong", [patient(42), bmi(27), waist(80), hip(100), observation("8480-6", 112, "mm[Hg]")]),
    ],
)
def test_a_model_that_cannot_see_a_raised_glucose_gives_way_to_one_that_can(profile, chart):
    assert assess(*chart, glucose(139), profile=profile).estimate.model.id != "routine-ehr"
    assert assess(*chart, glucose(140), profile=profile).estimate.model.id == "routine-ehr"


def test_a_card_does_not_call_missing_what_could_not_have_counted():
    found = assess(bmi(31), fasting_glucose(115), profile="china")
    assert (found.missing, set(found.estimate.contributions)) == ([], {"bmi", "fasting_glucose"})


def test_the_last_model_in_a_list_has_none_to_defer_to():
    assert assess(bmi(31), models=["guangzhou-bn-refit"]).estimate.model.id == "guangzhou-bn-refit"


def test_the_beijing_assessment_gives_the_relative_risk_and_the_grade():
    chart = [*BODY, *LIPIDS, DIABETIC_MOTHER]
    card = card_for(*chart, models=["beijing-clusters-refit"])
    found = assess(*chart, model="beijing-clusters-refit").to_dict()
    assert "risk of diabetes now, counting diagnosed cases" in card["summary"]
    assert f"{found['relative_risk']:.1f} times the risk" in " ".join(found["reasons"])
    assert found["grade"] == "high"
    assert "Risk grade: high." in " ".join(found["reasons"])


def test_a_model_for_people_with_hypertension_passes_over_the_others():
    models, chart = ["kuwait-lr-in-hypertension-refit", "kuwait-mdr-refit"], [*BODY, DIABETIC_MOTHER]
    assert [assess(*own, models=models).estimate.model.id for own in ([*chart, HYPERTENSION], chart)] == models
    assert "judged from diagnosed cases" in card_for(*chart, HYPERTENSION, models=models)["summary"]


def test_a_hypertension_model_never_reaches_the_hook():
    with pytest.raises(glycue.SettingsError, match="predicts hypertension"):
        FakeEhr(models=["kuwait-hypertension-lr-refit", "routine-ehr"])
