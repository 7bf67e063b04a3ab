import pytest

import glycue
from tests.cards.rules import check_card
from tests.records import (
    ago,
    assess,
    bmi,
    coded,
    condition,
    fasting_glucose,
    full_panel,
    glucose,
    hba1c,
    hip,
    observation,
    order,
    patient,
    smoking,
    two_hour_glucose,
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
    models = ["wells-refit", "routine-ehr"]
    assert assess(*full_panel(), models=models).estimate.model.id == "wells-refit"
    without_race = assess(patient(extension=None), *full_panel(), models=models)
    assert (without_race.estimate.model.id, without_race.missing[0]) == ("routine-ehr", "race")


@pytest.mark.parametrize("age", [18, 50, 80])
def test_age_alone_is_enough(age):
    assert assess(patient(age, gender=None, extension=None)).estimate.model.id == "routine-ehr"


def test_one_setting_turns_race_off():
    unrecorded = assess(patient(extension=None), *full_panel())
    turned_off = assess(*full_panel(), use_race=False)
    assert turned_off.risk == unrecorded.risk != assess(*full_panel()).risk
    assert "race" not in {*turned_off.predictors, *turned_off.missing}
    assert "Race" not in turned_off.cards[0]["detail"]
    with pytest.raises(glycue.SettingsError, match="wells-refit needs race"):
        assess(model="wells-refit", use_race=False)


def test_what_raises_the_risk_is_grouped_and_only_what_raises_it_is_named():
    blood = (observation("785-6", 26, "pg"), observation("2571-8", 400, "mg/dL"), observation("2085-9", 28, "mg/dL"))
    [raised] = [reason for reason in assess(patient(44), bmi(22), *blood).reasons if reason.startswith("Raised")]
    assert raised == "Raised most by MCH 26 pg; lipids (HDL cholesterol 28 mg/dL, triglycerides 400 mg/dL)."


def test_red_cells_are_named_where_they_may_mislead():
    def said(mch):
        return " ".join(assess(patient(55), bmi(32), observation("785-6", mch, "pg")).reasons)

    assert ["can lift HbA1c" in said(mch) for mch in (26, 29, 35)] == [True, False, False]
    assert ["can lower HbA1c" in said(mch) for mch in (26, 29, 35)] == [False, False, True]


MICROCYTIC = (observation("718-7", 10.5, "g/dL"), observation("787-2", 72, "fL"), bmi(34))
RECOVERED = (observation("718-7", 13, "g/dL", ago(days=2)), observation("787-2", 90, "fL", ago(days=2)))
FASTING_ORDER = order("1558-6", ago(days=20))


@pytest.mark.parametrize(
    ("chart", "test", "decision"),
    [
        (MICROCYTIC, "fasting-glucose", "recommend"),
        ((*MICROCYTIC, hba1c(5.2, ago(years=5))), "fasting-glucose", "recommend"),
        ((*MICROCYTIC, fasting_glucose(90)), "fasting-glucose", "up-to-date"),
        ((*MICROCYTIC, hba1c(5.4)), "hba1c", "up-to-date"),
        ((*MICROCYTIC, fasting_glucose(90, ago(days=18)), *RECOVERED), "fasting-glucose", "up-to-date"),
        ((*MICROCYTIC, FASTING_ORDER, *RECOVERED), "fasting-glucose", "up-to-date"),
        ((*MICROCYTIC, FASTING_ORDER, glucose(130, ago(days=18)), *RECOVERED), "hba1c", "confirm"),
        ((*MICROCYTIC, FASTING_ORDER, glucose(130, ago(days=18)), order(when=ago(days=1))), "hba1c", "confirm"),
        ((*MICROCYTIC, two_hour_glucose(230, ago(months=6)), fasting_glucose(95)), "hba1c", "confirm"),
        ((*MICROCYTIC, fasting_glucose(140, ago(years=5)), hba1c(5.4, ago(years=4))), "fasting-glucose", "confirm"),
        ((*MICROCYTIC, order()), "hba1c", "up-to-date"),
        ((*MICROCYTIC, hba1c(7.5, ago(years=5))), "hba1c", "confirm"),
        ((*MICROCYTIC, observation("718-7", 13, "g/dL", ago(days=2))), "hba1c", "recommend"),
        ((*MICROCYTIC, observation("787-2", 80, "fL", ago(days=2))), "hba1c", "recommend"),
        ((MICROCYTIC[0], observation("787-2", 72, "fL", ago(months=13)), bmi(34)), "hba1c", "recommend"),
    ],
)
def test_microcytic_anemia_changes_the_test_offered_but_not_an_hba1c_that_was_done(chart, test, decision):
    found = assess(*chart).to_dict()
    assert (found["test"], found["decision"]) == (test, decision)


def test_with_no_model_the_reasons_say_what_each_needs():
    assert any(reason.startswith("wells-refit needs BMI, glucose") for reason in assess(models=["wells-refit"]).reasons)


def test_the_hong_kong_model_from_a_chart():
    found = assess(*HONG_KONG_CHART, **HONG_KONG).to_dict()
    assert (found["model"], found["threshold"]) == ("hong-kong-lr", 0.11)
    assert found["risk"] == pytest.approx(0.5102, abs=5e-5)


@pytest.mark.parametrize("code", ["I10", "I25.10", "I63.9", "C50.911", "N18.30", "D64.9"])
def test_the_hong_kong_model_leaves_out_whom_its_authors_left_out(code):
    assert assess(*HONG_KONG_CHART, condition(code), **HONG_KONG).estimate.model.id == "routine-ehr"


def test_the_guangzhou_model_from_a_chart():
    found = assess(condition("I10"), fasting_glucose(6.1, unit="mmol/L"), waist(80), model="guangzhou-bn")
    assert (found.estimate.model.id, found.risk) == ("guangzhou-bn", pytest.approx(0.275))
    assert "risk of diabetes within about 4 years" in " ".join(found.reasons)
    check_card(found.cards[0])


def test_the_guangzhou_model_starts_at_50_and_names_what_it_summed_out():
    assert (
        assess(patient(49), bmi(30), waist(90), fasting_glucose(95), profile="china").estimate.model.id == "routine-ehr"
    )
    assert assess(patient(50), model="guangzhou-bn").missing == ["ifg", "waist"]


def test_a_risk_equal_to_the_sites_threshold_reaches_it():
    risk = assess(bmi(34)).risk
    assert assess(bmi(34), thresholds={"routine-ehr": risk}).decision == "recommend"
    just_under = assess(bmi(34), thresholds={"routine-ehr": risk + 1e-6}, guideline="none")
    assert just_under.decision == "below-threshold"
    assert "is just below" in just_under.reasons[0]


def test_one_model_can_be_asked_for():
    assert assess(*full_panel(), model="wells-refit").estimate.model.id == "wells-refit"
    assert assess(*full_panel(), model="hong-kong-lr", guideline="none").decision == "no-model"
