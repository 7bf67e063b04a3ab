from hashlib import sha256

import numpy as np
import pytest
from pytest import approx

import glycue
from glycue import InputError, workbench
from glycue.models.protocol import expit, logit
from tests.fake_ehr import FakeEhr, cards
from tests.records import bmi, glucose
from tests.workbench.people import TRUTH, people


def recalibrate(table, model=TRUTH, **options):
    return workbench.recalibrate(workbench.read_dataset(table), model, repeats=100, **options)


def test_it_recovers_a_planted_line_and_says_to_use_it():
    found = recalibrate(people(40_000, shift=0.4, slope=0.8))
    assert [found.step.intercept, found.step.slope] == approx([0.4, 0.8], abs=0.04)
    before, after = (found.overall.models[stage].measures["ici"].value for stage in ("before", "after"))
    assert after < 0.01 < 0.08 < before
    assert found.findings[0].startswith("Use truth-local")


@pytest.mark.parametrize(
    ("table", "options", "advice"),
    [
        (people(), {}, "These patients show no clear gain"),
        (people(slope=0.1), {}, "Do not rely"),
        (people(slope=0.7, shift=0.5), {"intercept_only": True}, "Recalibrate the slope too"),
        (people(shift=-3), {}, "Lower the threshold"),
    ],
)
def test_it_does_not_always_say_to_use_it(table, options, advice):
    assert recalibrate(table, **options).findings[0].startswith(advice)


def test_a_card_names_the_outcome_that_it_was_recalibrated_to():
    table = people().eval("hba1c = 5 + outcome").eval("later = outcome").eval("hypertension = age > 60")
    assert recalibrate(table, "guangzhou-bn", everyone=True, intercept_only=True).model.card.predicts.endswith(
        "4 years"
    )
    for outcome, predicts in (("later", 'the outcome "later"'), ("hba1c", "undiagnosed prediabetes or diabetes")):
        data = workbench.read_dataset(table, outcome=outcome)
        for made in (workbench.recalibrate(data, TRUTH, repeats=10), workbench.fit(data, repeats=10)):
            assert made.model.card.predicts == predicts


def test_the_setting_that_turns_race_off_holds_in_every_call(monkeypatch):
    table = people()
    data, without = workbench.read_dataset(table), glycue.score(table.drop(columns="race"), "routine-ehr")["risk"]
    monkeypatch.setenv("GLYCUE_USE_RACE", "false")
    assert glycue.score(table, "routine-ehr")["risk"].equals(without)
    assert "The models were not shown race." in workbench.validate(data, "routine-ehr", repeats=10).findings
    assert "It was recalibrated without race." in recalibrate(table, "routine-ehr").model.card.limits
    assert "race" not in workbench.fit(data, "splines", repeats=10).selected
    with pytest.raises(InputError, match="ada-criteria cannot do without race"):
        workbench.validate(data, "ada-criteria")


def test_after_is_judged_on_rows_left_out():
    """On its own rows a fit is perfect and can only gain. On others, a needless one loses."""
    stages = {name: own.measures for name, own in recalibrate(people(150)).overall.models.items()}
    assert [stages["apparent"]["intercept"].value, stages["apparent"]["slope"].value] == approx([0, 1], abs=1e-6)
    assert stages["after"]["brier"].value > stages["apparent"]["brier"].value
    assert stages["after"]["slope"].value < 0.98


def test_the_lineage_of_two_steps(tmp_path):
    first = recalibrate(people(shift=0.5), intercept_only=True).model
    workbench.save_model(first, tmp_path / "first.json")
    second = recalibrate(people(seed=1, slope=0.7), tmp_path / "first.json", id="second", threshold=0.2).model
    older, newer = second.lineage
    assert (older.parent, older.slope, newer.parent, newer.people) == ("truth", 1, "truth-local", 4000)
    assert newer.parent_sha256 == sha256((tmp_path / "first.json").read_bytes()).hexdigest()
    values = {"age": 60, "bmi": 30, "glucose": 100}
    log_odds = newer.intercept + newer.slope * (older.intercept + logit(np.array(TRUTH.predict(**values).risk)))
    assert (second.predict(**values).risk, second.threshold) == (approx(expit(log_odds)), 0.2)


def test_the_service_loads_it_through_one_setting(tmp_path):
    model = recalibrate(people(shift=0.7)).model
    workbench.save_model(model, tmp_path / "local.json")
    ehr = FakeEhr(bmi(30), glucose(100), models=[str(tmp_path / "local.json")])
    [card] = cards(ehr.open_chart())
    assert card["summary"].startswith(f"{model.predict(age=60, bmi=30, glucose=100).risk:.0%} risk")
    assert "Recalibrated on 4,000 people" in ehr.send("GET", card["source"]["url"]).text


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (people(slope=-1), {}, "do not rise with the outcome"),
        (people(slope=-1), {"intercept_only": True}, "do not rise with the outcome"),
        (people(), {"model": "uspstf"}, "gives a score"),
        (people(), {"id": "wells-refit"}, "id of a built-in"),
        (people(), {"id": "My model"}, "lower-case"),
        (people(), {"threshold": 25}, "between 0 and 1"),
    ],
)
def test_refusals(table, options, cause):
    with pytest.raises(InputError, match=cause):
        recalibrate(table, **options)


def test_a_comparator_that_gives_a_risk_can_be_recalibrated():
    table = people().assign(antihypertensive=False, steroids=False, family_history=False)
    risks = glycue.score(table, recalibrate(table, "cambridge").model)["risk"]
    assert risks.mean() == approx(table["outcome"].mean())


def test_the_sites_threshold_is_the_one_that_is_judged_and_kept(tmp_path):
    (config := tmp_path / "site.toml").write_text("[thresholds]\ntruth = 0.4")
    site = {"settings": glycue.load_settings(config)}
    found = recalibrate(table := people(shift=0.6), **site)
    assert (TRUTH.threshold != 0.4, found.models[0].threshold, found.model.threshold) == (True, 0.4, 0.4)
    before, after = (found.overall.models[stage].measures["tested"].value for stage in ("before", "after"))
    assert after > before
    judged = workbench.validate(workbench.read_dataset(table), TRUTH, repeats=100, **site)
    assert judged.overall.models["truth"].measures["tested"].value == before
    assert recalibrate(table, threshold=0.3, **site).model.threshold == 0.3
