import pytest

from tests.cards.rules import check_card
from tests.records import (
    assess,
    bmi,
    coded,
    condition,
    fasting_glucose,
    full_panel,
    hip,
    observation,
    patient,
    smoking,
    waist,
)

LIFESTYLE = {"vigorous_minutes": (0, "min/wk"), "fruit_servings": (12, "/mo")}
HONG_KONG = {
    "profile": "hong-kong",
    "local_codes": [{"system": "urn:site", "code": name, "concept": name} for name in LIFESTYLE],
}
HONG_KONG_CHART = [
    patient(55),
    *(bmi(26), waist(91), hip(100), smoking("449868002"), observation("93832-4", 6, "h")),
    *(observation(coded(name, "urn:site"), *amount) for name, amount in LIFESTYLE.items()),
]


def test_the_first_model_whose_inputs_fit_is_used():
    assert assess(*full_panel()).estimate.model.id == "wells-refit"
    without_race = assess(patient(extension=None), *full_panel())
    assert (without_race.estimate.model.id, without_race.missing) == ("age-sex-bmi-refit", ["race"])


def test_with_no_model_the_reasons_say_what_each_needs():
    assert "age-sex-bmi-refit needs BMI." in assess().reasons


def test_the_hong_kong_model_from_a_chart():
    found = assess(*HONG_KONG_CHART, **HONG_KONG).to_dict()
    assert (found["model"], found["threshold"]) == ("hong-kong-lr", 0.11)
    assert found["risk"] == pytest.approx(0.5102, abs=5e-5)


@pytest.mark.parametrize("code", ["I10", "I25.10", "I63.9", "C50.911", "N18.30", "D64.9"])
def test_the_hong_kong_model_leaves_out_whom_its_authors_left_out(code):
    assert assess(*HONG_KONG_CHART, condition(code), **HONG_KONG).estimate.model.id == "age-sex-bmi-refit"


def test_the_guangzhou_model_from_a_chart():
    found = assess(condition("I10"), fasting_glucose(6.1, unit="mmol/L"), waist(80), profile="china")
    assert (found.estimate.model.id, found.risk) == ("guangzhou-bn", pytest.approx(0.275))
    assert "risk of diabetes within about 4 years" in found.cards[0]["summary"]
    check_card(found.cards[0])


def test_the_guangzhou_model_starts_at_50_and_names_what_it_summed_out():
    assert assess(patient(49), bmi(30), profile="china").estimate.model.id == "age-sex-bmi-refit"
    assert assess(patient(50), profile="china").missing == ["ifg", "waist"]


def test_a_risk_equal_to_the_sites_threshold_reaches_it():
    risk = assess(bmi(34)).risk
    assert assess(bmi(34), thresholds={"age-sex-bmi-refit": risk}).decision == "recommend"
    just_under = assess(bmi(34), thresholds={"age-sex-bmi-refit": risk + 1e-6})
    assert just_under.decision == "below-threshold"
    assert "is just below" in just_under.reasons[0]


def test_one_model_can_be_asked_for():
    assert assess(*full_panel(), model="age-sex-bmi-refit").estimate.model.id == "age-sex-bmi-refit"
    assert assess(*full_panel(), model="hong-kong-lr").decision == "no-model"
