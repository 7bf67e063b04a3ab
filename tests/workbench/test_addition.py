"""`recalibrate --add`, on simulated histories."""

import json
from itertools import chain

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from pytest import approx

import glycue
from glycue import InputError, workbench
from glycue.models.protocol import expit, logit
from glycue.models.registry import built_in_ids, save_model
from glycue.predictors.catalogue import EARLIER_RESULTS, FLAGS, MEASURES
from tests.cli.test_commands import output
from tests.fake_ehr import FakeEhr, cards
from tests.population.exports import by_type, clinic, of, screened, write
from tests.records import TODAY, ago, bmi, hba1c, patient
from tests.web.launching import site, text
from tests.web.test_calculator import calculate, result, visit
from tests.workbench.people import TRUTH, people

PLANTED = {"earlier_hba1c": 4, "earlier_hba1c_years": 0.15, "mean_glucose": 0.04}


def histories(count=3000, seed=0, planted=PLANTED, have=0.5):
    """Those with an earlier HbA1c and those with a mean glucose overlap by chance."""
    table, rng = people(count, seed), np.random.default_rng(seed + 1)
    tested = np.where(rng.random(count) < have, 1, np.nan)
    table["earlier_hba1c"] = tested * rng.normal(5.3, 0.2, count).round(1)
    table["earlier_hba1c_years"] = tested * rng.uniform(3, 8, count).round(2)
    table["mean_glucose"] = np.where(rng.random(count) < have, rng.normal(table["glucose"], 10).round(), np.nan)
    effect = sum(size * (table[name] - table[name].median()).fillna(0) for name, size in planted.items())
    return table.assign(outcome=rng.random(count) < expit(logit(glycue.score(table, TRUTH)["risk"]) + effect))


def added(table, add=EARLIER_RESULTS, model=TRUTH, **options):
    return workbench.recalibrate(workbench.read_dataset(table), model, add=add, repeats=20, **options)


@pytest.fixture(scope="module")
def found():
    return added(histories(12_000))


def test_it_recovers_planted_effects(found):
    for name, size in PLANTED.items():
        coefficient = found.added.coefficients[name]
        assert 0 < coefficient.low < size < coefficient.high < 2 * size
    gains = found.added.gains
    assert 0 < gains["everyone"].c.low < gains["everyone"].c.value < gains["with"].c.value
    assert gains["everyone"].c.value == approx(
        np.subtract(*(found.overall.models[stage].measures["c"].value for stage in ("after", "plain")))
    )
    assert found.findings[0].startswith("Use truth-local")
    assert "order of patients" not in " ".join(found.findings)


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_no_gain_where_none_was_planted(seed):
    found = added(histories(2000, seed, planted={}))
    assert found.findings[0].startswith("These patients show no clear gain from adding")
    assert found.added.gains["everyone"].c.low < 0
    assert found.overall.models["after"].measures["c"].value < found.overall.models["apparent"].measures["c"].value


def test_those_without_a_history_keep_a_line_of_their_own():
    with_one, without = histories(4000, have=1), people(8000, seed=7, shift=1, slope=0.7)
    found = added(pd.concat([with_one, without], ignore_index=True))
    assert [found.step.intercept, found.step.slope] == approx([1, 0.7], abs=0.08)
    assert found.added.gains["without"].observed_over_expected.value == approx(1, abs=0.01)


def test_where_nobody_lacks_them_a_patient_who_does_gets_the_plain_recalibration():
    table = histories(have=1)
    step, plain = added(table).step, added(table, ()).step
    assert replace(step, added=None) == plain


def test_a_patients_rows_are_never_on_both_sides():
    """Four copies of each patient must be no surer than one."""
    table = histories(600).reset_index(names="patient")
    once, copied = added(table), added(pd.concat([table] * 4, ignore_index=True))
    assert (once.data.clusters, copied.data.clusters) == (None, 600)
    ours, theirs = (each.added.coefficients["earlier_hba1c"] for each in (once, copied))
    assert [ours.low, ours.high] == approx([theirs.low, theirs.high], abs=0.3)
    assert copied.added.gains["everyone"].brier.value == approx(once.added.gains["everyone"].brier.value, abs=1e-3)


@pytest.mark.parametrize("parent", [name for name in built_in_ids() if glycue.load_model(name).gives == "risk"])
def test_the_step_fits_on_any_model_and_its_contributions_add_up(found, parent):
    model = replace(glycue.load_model(parent), lineage=(found.step,))
    values = {"age": 50, "sex": "female", "race": "asian", "smoking": "never", "bmi": 27, "glucose": 100}
    for name in model.lacks(values):
        measure = MEASURES.get(name)
        values[name] = np.sqrt(max(measure.plausible[0], 0.1) * measure.plausible[1]) if measure else False
    values |= {name: False for name in model.estimator.inputs if name in FLAGS}
    histories = [{}, {"mean_glucose": 110}, {"earlier_hba1c": 5.6, "earlier_hba1c_years": 4}]
    columns = model.columns([values | history for history in histories])
    model.details(columns)
    for history, risk, own in zip(histories, model.results(columns), model.predictions(columns), strict=True):
        assert [own.risk, expit(own.baseline + sum(own.contributions.values()))] == approx([risk, risk])
        assert {name for name in EARLIER_RESULTS if own.contributions[name]} == history.keys()


def test_a_value_beyond_the_fit_counts_as_its_end(found):
    high = found.step.added.terms[0].high
    at_end, beyond = (found.model.predict(age=50, bmi=27, glucose=90, earlier_hba1c=x).risk for x in (high, 9))
    assert at_end == beyond


def with_hba1c(table):
    noise = np.random.default_rng(0).normal(0, 0.12, len(table))
    return table.drop(columns="outcome").assign(hba1c=(table["earlier_hba1c"].fillna(5.4) + 0.1 + noise).round(1))


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("earlier_hba1c", lambda table: table["hba1c"]),
        ("earlier_hba1c", lambda table: table["hba1c"].where(table.index % 2 == 0, table["earlier_hba1c"])),
        ("mean_glucose", lambda table: (28.7 * table["hba1c"] - 46.7).round()),
    ],
)
def test_a_copy_of_the_outcome_is_refused(found, name, copy):
    table = with_hba1c(histories(have=1))
    workbench.validate(workbench.read_dataset(table), found.model, repeats=10)
    data = workbench.read_dataset(table.assign(**{name: copy}))
    for command in (
        lambda: workbench.recalibrate(data, TRUTH, add=name),
        lambda: workbench.validate(data, found.model),
        lambda: workbench.fit(data, predictors=["age", name]),
    ):
        with pytest.raises(InputError, match=f"{name} just repeats hba1c"):
            command()


@pytest.mark.parametrize(
    ("change", "options", "error"),
    [
        ({}, {"add": "hba1c"}, "--add takes earlier_hba1c, earlier_hba1c_years or mean_glucose"),
        ({}, {"intercept_only": True}, "Leave out --intercept-only"),
        ({"earlier_hba1c": lambda table: 5.2 + table["outcome"]}, {}, "gives the outcome away"),
        ({"earlier_hba1c": lambda table: table["earlier_hba1c"][:40]}, {}, "at least 20 with it"),
        ({"earlier_hba1c_years": 4}, {}, "the same in every row"),
    ],
)
def test_what_cannot_be_added(change, options, error):
    with pytest.raises(InputError, match=error):
        added(histories(1000).assign(**change), **options)


def test_a_row_of_the_outcomes_own_day_is_left_out():
    table = histories(1000, have=1)
    table.loc[:29, "earlier_hba1c_years"] = 0
    assert added(table).data.left_out == {"the earlier HbA1c is of the outcome's own day": 30}


def test_fit_takes_them_only_when_they_are_named():
    assert not set(workbench.fit(workbench.read_dataset(histories(have=1)), repeats=10).selected) & {*EARLIER_RESULTS}


def test_the_models_page_the_calculator_and_the_app_show_them(found, tmp_path):
    save_model(found.model, path := tmp_path / "local.json")
    client = visit(models=[str(path)])
    page = client.get("/models/truth-local").text
    assert all(words in page for words in ("Mean outpatient glucose", "Those with none get the recalibration alone."))
    person = {"age": "50", "bmi": "28", "glucose": "95 mg/dL", "earlier_hba1c": "38 mmol/mol"}
    assert result(calculate(client, "truth-local", person)) == approx(glycue.score([person], path)[0]["risk"])
    with site(models=[str(path)]) as here:
        shown = text(here.launch())
    assert "Earlier HbA1c 5.5% ×" in shown
    assert "Earlier HbA1c Observation/" in shown.partition("Other values")[0]


def simulated_chart(rng, effect):
    """A first test, and after a normal one often a second, whose log-odds rise by `effect` for each point."""
    age, size, first = int(rng.integers(35, 75)), round(rng.uniform(21, 40), 1), round(rng.uniform(4.75, 5.65), 1)
    log_odds = -0.7 + 0.04 * (age - 55) + 0.08 * (size - 30)
    first = 6.0 if rng.random() < expit(log_odds) else first
    chart = [patient(age), bmi(size, ago(years=6)), hba1c(first, ago(years=6))]
    if rng.random() < 0.85:
        second = 6.0 if rng.random() < expit(log_odds + effect * (first - 5.2)) else round(rng.uniform(4.75, 5.65), 1)
        when = ago(months=int(rng.integers(1, 30)))
        chart += [bmi(size, when), hba1c(second, when)]
    return chart


def simulated_export(folder, effect):
    rng = np.random.default_rng(0)
    charts = (of(f"n{number}", *simulated_chart(rng, effect)) for number in range(900))
    return write(folder / "export", by_type(chain(clinic(), *charts)))


def test_charts_with_no_planted_effect_show_no_gain(tmp_path):
    """Only a normal result is followed by another screening test, and that must not pass for an effect."""
    screened(simulated_export(tmp_path, effect=0), tmp_path, validation_table=True)
    found = added(tmp_path / "validation.csv", "earlier_hba1c", "routine-ehr")
    assert not found.added.coefficients["earlier_hba1c"].excludes(0)
    assert found.findings[0].startswith("These patients show no clear gain")


def test_from_simulated_charts_to_a_card_that_gives_the_earlier_hba1c_as_its_reason(tmp_path):
    export, local = simulated_export(tmp_path, effect=4), tmp_path / "local.json"
    output("screen", export, "--out", tmp_path, "--as-of", TODAY, "--validation-table", "--workers", 1)
    options = ["--model", "routine-ehr", "--add", "earlier_hba1c", "--out", local, "--repeats", 20]
    output("recalibrate", tmp_path / "validation.csv", *options)
    report = json.loads((tmp_path / "local-report.json").read_text())
    coefficient = report["added"]["coefficients"]["earlier_hba1c"]
    assert 2 < coefficient["low"] < 4 < coefficient["high"] < 6
    assert (report["data"]["clusters"], report["findings"][0][:21]) == (900, "Use routine-ehr-local")
    assert "What the earlier results add" in (tmp_path / "local-report.html").read_text()

    def ehr(value):
        return FakeEhr(patient(50), bmi(28), hba1c(value, ago(years=4)), models=[str(local)])

    [card] = cards(ehr(5.6).open_chart())
    assert f"Raised most by earlier HbA1c 5.6% ({ago(years=4)})" in card["detail"]
    assert cards(ehr(4.8).open_chart()) == []
    person = {"age": 50, "sex": "female", "race": "white", "bmi": 28, "hypertension": "no", "antihypertensive": "no"}
    rows = [person | {"Earlier HbA1c": value} for value in (5.6, 4.8, None)]
    high, low, unknown = (row["risk"] for row in glycue.score(rows, local))
    assert low < unknown < high
    assert f"{high:.0%} risk" in card["summary"]
    for value, risk in ((5.6, high), (4.8, low)):
        assert glycue.assess(ehr(value).request(), as_of=TODAY, model=local).risk == approx(risk)
