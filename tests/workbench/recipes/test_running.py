"""Every recipe, as a site runs it on its own table."""

import json

import numpy as np
import pandas as pd
import pytest

import glycue
from glycue import workbench
from glycue.workbench.fitting.held_out import learn_and_hold_out
from glycue.workbench.recipes import kuwait
from glycue.workbench.recipes.recipe import NothingLearnedError, Options, People
from tests.cli.test_commands import output, words
from tests.records import assess, bmi, cholesterol, glucose, observation, smoking
from tests.workbench.people import people

QUICK = {"guangzhou-bn": {"bootstraps": 5}}
METHODS = ["hong-kong-lr", "hong-kong-xgb", "beijing-clusters", "guangzhou-bn"]
METHODS += [f"kuwait-{method}" for method in ("lr", "knn", "svm", "mdr", "svm-two-stage", "mdr-two-stage")]
TABLE = people(1200).assign(
    total_cholesterol=lambda table: 150 + table.index % 90, clinic=lambda table: table.index % 3
)


def fit(method, table=TABLE, read=None, **keywords):
    keywords = {"options": QUICK.get(method), "repeats": 10} | keywords
    return workbench.fit(workbench.read_dataset(table, **read or {}), method, **keywords)


@pytest.mark.parametrize("method", METHODS)
def test_the_result_is_an_ordinary_model(method, tmp_path):
    found = fit(method)
    found.save(tmp_path / "report.html")
    workbench.save_model(found.model, path := tmp_path / "model.json")
    later = workbench.read_dataset(people(1200, seed=1).assign(total_cholesterol=200))
    assert workbench.validate(later, path, repeats=10).overall.models[found.model.id].measures["c"].value > 0.6
    recalibrated = workbench.recalibrate(later, path, repeats=10).model
    workbench.save_model(recalibrated, again := tmp_path / "again.json")
    chart = [bmi(34), glucose(110), cholesterol(200), smoking(), observation("8480-6", 135, "mm[Hg]")]
    in_hook = assess(*chart, model=again)
    [row] = glycue.score([{name: known.value for name, known in in_hook.predictors.items()}], again)
    assert in_hook.risk == pytest.approx(row["risk"])

    holds_patients = "knn" in method or "svm" in method
    assert all((file.stat().st_mode & 0o044 == 0) == holds_patients for file in (path, again))
    assert ("holds patients" in " ".join(recalibrated.card.limits)) == holds_patients
    assert ("model" not in json.loads((tmp_path / "report.json").read_text())) == holds_patients


def test_what_is_reported_is_of_people_left_out():
    """The outcome is random, and one neighbour is oneself."""
    table = TABLE.assign(outcome=np.random.default_rng(0).random(len(TABLE)) < 0.4)
    found = fit("kuwait-knn", table, {"sites": "clinic"}, options={"k": 1})
    assert ((glycue.score(table, found.model)["risk"] > 0.5) == table["outcome"]).mean() > 0.98
    for title in ("By fold", "By held-out site"):
        assert found.section(title).by("everyone")["C"] == pytest.approx(0.5, abs=0.04)
    assert found.findings[0].startswith("Do not rely")


def test_the_cards_rates_are_those_of_each_folds_own_bands():
    found = fit("kuwait-knn")
    rates, low = found.overall.models[found.model.id].measures, found.section("The bands").by("low")
    assert (1 - rates["sensitivity"].value, rates["specificity"].value) == pytest.approx((low["Cases"], low["Others"]))


@pytest.mark.parametrize("method", ["kuwait-knn", "kuwait-svm-two-stage"])
def test_a_model_that_holds_patients_is_not_judged_on_them(method):
    with pytest.raises(glycue.InputError, match="these very patients"):
        workbench.recalibrate(workbench.read_dataset(TABLE), fit(method).model)


def test_a_fold_that_learns_nothing_does_not_stop_the_fit():
    def learn(people, options, rng):
        if 0 not in people.columns["row"]:
            raise NothingLearnedError("No arc")
        return kuwait.logistic(people, options, rng)

    everyone = People(
        {"age": TABLE["age"].to_numpy(float), "row": np.arange(1200)}, ("age",), 1.0 * TABLE["outcome"].to_numpy()
    )
    _, (first, second) = learn_and_hold_out(learn, Options(), everyone, [TABLE.index < 600, TABLE.index >= 600], 0)
    assert first.risk == pytest.approx(TABLE["outcome"][600:].mean())
    assert np.ptp(second.risk) > 0.1


def test_a_model_fitted_on_women_covers_women():
    assert fit("kuwait-mdr", TABLE[TABLE["sex"] == "female"]).model.population.among == {"sex": "female"}


def test_rows_with_diabetes_are_pointed_out():
    found = fit("hong-kong-lr", TABLE.assign(diabetes=TABLE.index < 120))
    assert found.data.left_out["the model will not cover diagnosed diabetes"] == 120
    assert "diagnosed diabetes were left out" in found.findings[-1]


def test_a_variable_that_gives_the_outcome_is_not_lost_for_needing_few_splits():
    assert "defines the outcome" in fit("beijing-clusters", TABLE.assign(outcome=TABLE["bmi"] > 30)).findings[0]


def test_record_numbers_given_as_sites_stay_out_of_the_report():
    found = fit("kuwait-lr", TABLE.assign(mrn=[f"MRN{row}" for row in TABLE.index]), {"sites": "mrn"})
    assert "MRN" not in json.dumps(found.to_dict())


def test_the_same_seed_gives_the_same_model():
    assert fit("guangzhou-bn").to_dict() == fit("guangzhou-bn").to_dict()


@pytest.mark.parametrize("method", ["kuwait-lr", "splines"])
def test_a_fit_for_one_group_covers_that_group_alone(method):
    found = fit(method, among={"Race": "Black or African American"})
    assert found.data.people == (TABLE["race"] == "black").sum()
    assert (glycue.score(TABLE, found.model)["risk"].notna() <= (TABLE["race"] == "black")).all()
    assert "patients with White race" in assess(bmi(34), model=found.model, guideline="none").reasons[1]


def test_a_model_is_never_judged_against_the_other_disease():
    table = TABLE.drop(columns="outcome").assign(hba1c=5.4 + 0.5 * TABLE["outcome"], diabetes=TABLE.index % 7 == 0)
    with pytest.raises(glycue.InputError, match="is for hypertension"):
        fit("kuwait-hypertension-lr", table)
    model = fit("kuwait-hypertension-lr", table, {"outcome": "hypertension"}).model
    assert (model.disease, model.gives_cards, "diabetes" in model.estimator.inputs) == ("hypertension", False, True)
    with pytest.raises(glycue.InputError, match="is for hypertension"):
        workbench.validate(workbench.read_dataset(table), model)
    assert not fit("splines", table, {"outcome": "hypertension"}).model.gives_cards


@pytest.mark.parametrize(
    ("method", "keywords", "message"),
    [
        ("kuwait-tree", {}, "no recipe"),
        ("kuwait-knn", {"options": {"neighbours": 3}}, "options are k"),
        ("kuwait-knn", {"options": {"k": "0"}}, ">= 1"),
        ("kuwait-lr", {"check": "splits"}, "only for"),
        ("kuwait-lr", {"read": {"weights": "age"}}, "no sampling weights"),
        ("kuwait-lr", {"table": TABLE.head(60)}, "needs 30 cases"),
        ("kuwait-lr", {"among": {"age": 50}}, "--among takes"),
        ("kuwait-lr", {"table": TABLE[["glucose", "outcome"]]}, "none of this method's predictors"),
        ("kuwait-lr-in-hypertension", {"table": TABLE.drop(columns="hypertension")}, "--assume hypertension=yes"),
        ("beijing-clusters", {"predictors": ["age", "bmi"]}, "needs sex"),
        ("beijing-clusters", {"options": {"total_cholesterol": "5.2"}}, "not a plausible value"),
        ("kuwait-lr-in-hypertension", {"among": {"hypertension": "no"}}, "contradicts"),
        ("stepdown", {"options": {"k": 3}}, "no options"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cause(method, keywords, message):
    with pytest.raises(glycue.InputError, match=message):
        fit(method, **keywords)


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.rename(columns={"outcome": "diabetes"}).assign(years=1 + TABLE.index % 5, clinic="<b>" + TABLE["sex"]).to_csv(
        "in.csv"
    )
    data = ("in.csv", "--outcome", "diabetes", "--follow-up", "years", "--horizon", "4", "--sites", "clinic")
    said = output("fit", "guangzhou-bn", *data, "--option", "bootstraps=5", "--out", "net.json")
    assert "risk of diabetes within 4 years" in words(said)
    page = (tmp_path / "net-report.html").read_text()
    assert all(text in page for text in ("Markov blanket", "to outcome", "site &lt;b&gt;male", "stepwise-logistic"))
    output("score", "in.csv", "--model", "net.json", "--out", "out.csv", "--column", "diabetes=ignore")
    assert pd.read_csv("out.csv")["risk"].notna().all()
