"""The lookup tables against the model file read literally, and against XGBoost."""

import json
from itertools import combinations
from math import comb

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import glycue
from glycue.models.model import encode
from glycue.models.protocol import logit
from glycue.models.registry import as_json
from glycue.models.trees import Boosted, Split, Steps
from glycue.predictors.catalogue import MEASURES
from glycue.workbench.learners import trees
from tests.models.test_contract import patients

MODEL = glycue.load_model("routine-ehr")
FILE = json.loads(as_json(MODEL))["parameters"]


def literally(values):
    def step(steps):
        if (value := values.get(steps["input"])) is None:
            return 0
        return steps["values"][
            value if isinstance(value, str) else sum(round(value, 9) >= cut for cut in steps["cuts"])
        ]

    def leaf(node):
        if not isinstance(node, dict):
            return node
        value, test = values.get(node["input"]), node["test"]
        if value is None:
            return leaf(node["yes" if node["unknown_is_yes"] else "no"])
        return leaf(node["yes" if (value == test if isinstance(test, str) else round(value, 9) < test) else "no"])

    scores = list(map(step, FILE["scores"]))
    products = sum(coefficient * scores[one] * scores[other] for one, other, coefficient in FILE["products"])
    return FILE["intercept"] + sum(map(step, FILE["effects"])) + products + sum(map(leaf, FILE["trees"]))


@given(patients(MODEL))
def test_the_tables_give_what_the_file_says(values):
    _, contributions, baseline = MODEL.predict(**values)
    assert baseline + sum(contributions.values()) == approx(literally(values), abs=1e-9)


def test_the_contributions_are_shapley_values_by_their_definition():
    patient = {"age": 63, "race": "black", "bmi": 33, "glucose": 112, "mch": 27.5, "hdl": 38, "antihypertensive": True}

    def worth(names):
        return literally(FILE["typical"] | {name: patient[name] for name in names})

    contributions = MODEL.predict(**patient).contributions
    for name in patient:
        others = [other for other in patient if other != name]
        subsets = (known for size in range(len(patient)) for known in combinations(others, size))
        gains = ((worth((*known, name)) - worth(known)) / comb(len(others), len(known)) for known in subsets)
        assert contributions[name] == approx(sum(gains) / len(patient), abs=1e-9)


@given(patients(MODEL), st.sampled_from(["glucose", "bmi"]))
def test_the_risk_never_falls_as_glucose_or_bmi_rises(values, name):
    rising = np.geomspace(*MEASURES[name].plausible, 600)
    columns = {other: np.full(len(rising), encode(other, value)) for other, value in values.items()}
    risks = MODEL.estimator.risk(columns | {name: rising})
    assert np.diff(risks).min() > -1e-12
    assert risks[-1] > risks[0]


def test_the_red_cell_effect_is_capped():
    def risk(mch):
        return MODEL.predict(age=50, mch=mch).risk

    assert risk(18) == risk(27) > risk(30) > risk(34) == risk(40)


def test_exported_trees_give_what_xgboost_gives(monkeypatch):
    rng, count, seen = np.random.default_rng(0), 3000, {}
    columns = {"bmi": rng.normal(28, 5, count).round(), "race": rng.integers(0, 5, count).astype(float)}
    columns["pcos"] = rng.integers(0, 2, count).astype(float)
    for column in columns.values():
        column[rng.random(count) < 0.3] = np.nan
    gaps = sum(np.isnan(column) for column in columns.values())
    target = 0.1 + 0.2 * gaps + 0.1 * (columns["bmi"] >= 30) * (columns["race"] == 1) + 0.1 * (columns["pcos"] == 1)
    train = xgboost.train

    def watched(settings, matrix, rounds):
        seen["log_odds"] = (booster := train(settings, matrix, rounds)).predict(matrix, output_margin=True)
        return booster

    monkeypatch.setattr(xgboost, "train", watched)
    cuts = {"bmi": (20.0, 25.0, 30.0), "pcos": (1.0,)}
    found = trees.boost(columns, cuts, ["bmi"], target=target, start=np.zeros(count), weights=np.ones(count))
    assert logit(Boosted(0, {}, (), (), (), found).risk(columns)) == approx(seen["log_odds"], abs=5e-4)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Steps("bmi", (1, 2), (30, 25)), "rising cuts"),
        (lambda: Steps("race", {"asian": 1}), "each level"),
        (lambda: Boosted(0, {}, (), (Steps("bmi", (0,)),), (), ()), "an effect or a tree"),
        (lambda: Split("race", 2, True, 0, 1), "does not fit"),
        (lambda: Boosted(0, {}, (Steps("bmi", (0,)),), (), ((0, 0, 1),), ()), "score that is not there"),
        (
            lambda: Boosted(
                0, {}, (), (), (), (Split("age", 1, True, 0, Split("bmi", 1, True, 0, Split("sbp", 1, True, 0, 1))),)
            ),
            "two inputs",
        ),
    ],
)
def test_parameters_that_cannot_be_right(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
