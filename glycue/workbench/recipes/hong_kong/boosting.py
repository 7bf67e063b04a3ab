"""XGBoost on the predictors that Boruta keeps, tuned by a grid search and calibrated by isotonic regression."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import xgboost
from scipy.optimize import isotonic_regression

from glycue.models.forest import Forest
from glycue.models.protocol import Column
from glycue.models.splits import Split, cuts_of, leaves
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.workbench.fitting.design import rounded
from glycue.workbench.fitting.trees import Encoding
from glycue.workbench.recipes.hong_kong import stepwise
from glycue.workbench.recipes.hong_kong.boruta import SETTINGS, boruta, shap_values
from glycue.workbench.recipes.parts import quantile_cuts, typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, NothingLearnedError, Options, People
from glycue.workbench.sections import Dependence, Section

_GRID = {"max_depth": (1, 2, 3, 4), "eta": (0.03, 0.1), "min_child_weight": (1, 10)}
_TREES = (50, 100, 200)
_BINS = 64
_RISING = ("bmi", "waist", "whr", "sbp", "dbp")
"""The paper had clinicians judge the shape of each effect. Left free, few people give a thin waist the higher risk."""
_MOST_TUNED_ON, _DOTS = 20_000, 500


def learn(people: People, options: Options, rng: np.random.Generator) -> Learned:
    cuts = {name: quantile_cuts(x, _BINS) for name, x in people.inputs.items() if name not in CHOICES}
    verdicts = boruta(people, Encoding(people.candidates, cuts), rng)
    if not (kept := [name for name, verdict in verdicts.items() if verdict.is_kept]):
        raise NothingLearnedError("No predictor was kept")
    encoding, start = Encoding(kept, cuts), SETTINGS | {"base_score": float(people.outcome.mean())}
    start["monotone_constraints"] = encoding.rising(_RISING)
    tuned_on = people.at_most(_MOST_TUNED_ON, rng)
    tried = list(_grid_search(tuned_on, encoding, start, rng))
    _, best, count, margins = min(tried, key=lambda each: each[0])
    booster = xgboost.train(start | best, xgboost.DMatrix(encoding.matrix(people.columns), people.outcome), count)
    grown = encoding.trees(booster)
    trees = tuple(tree for tree in grown if isinstance(tree, Split))
    # A tree that is a bare leaf adds the same for everyone, as the starting margin does.
    constant = np.log(people.outcome.mean() / (1 - people.outcome.mean())) + sum(
        x for x in grown if isinstance(x, float)
    )
    used = cuts_of(path for tree in trees for path, _ in leaves(tree))
    if not used:
        raise NothingLearnedError("No tree could be grown")
    typical = typical_of({name: people.columns[name] for name in kept if name in used})
    shown = people.at_most(_DOTS, rng)

    def sections(_: HeldOut) -> Iterator[Section]:
        rows = [
            {"Candidate": name, "Verdict": own.standing, "Mean |SHAP|": own.importance, "Wins": own.wins}
            | {"In the model": name in typical}
            for name, own in sorted(verdicts.items(), key=lambda item: -item[1].importance)
        ]
        text = "A win is a round, on half the people, in which it outdid a shuffled copy of every candidate."
        yield Section("Selection by Boruta", text, rows, {"Wins": ".0%"})
        rows = [
            {"Trees": n} | settings | {"Log loss": own} for own, settings, n, _ in sorted(tried, key=lambda x: x[0])
        ]
        text = f"The best five of {len(tried)} settings, by fivefold cross-validation."
        yield Section("The grid search", text, rows[:5], {"eta": "g", "Log loss": ".4f"})
        values = shap_values(booster, encoding.matrix(shown.columns), [name for name, _ in encoding.features])
        text = "What each input adds to the log-odds before calibration. Each dot is a person."
        yield Section("SHAP dependence", text, charts=[_dependence(name, values[name], shown) for name in typical])

    method = (
        f"{count} XGBoost trees of depth {best['max_depth']} on complete cases, with the predictors chosen by "
        "Boruta on SHAP importance, the settings by a fivefold grid search, and the risks by isotonic "
        "regression on the folds' predictions. The risk never falls as body size or blood pressure rises. "
        "Contributions are measured from the medians."
    )
    rivals = {}
    with suppress(NothingLearnedError):
        rivals["stepwise-logistic"] = stepwise.learn(people, options, rng).parameters.risk
    forest = Forest(typical, isotonic_curve(margins - constant, tuned_on.outcome), trees)
    return Learned(forest, method, sections, rivals=rivals)


def _grid_search(
    people: People, encoding: Encoding, start: dict[str, Any], rng: np.random.Generator
) -> Iterator[tuple[float, dict[str, Any], int, Column]]:
    """For each point of the grid: the loss, its settings, its number of trees, and the margins of the rows left out."""
    matrix, outcome = encoding.matrix(people.columns), people.outcome
    folds = [(rows, xgboost.DMatrix(matrix[~rows], outcome[~rows])) for rows in people.folds(rng)]
    for point in product(*_GRID.values()):
        settings, margins = dict(zip(_GRID, point, strict=True)), np.empty((len(_TREES), len(people)))
        for rows, others in folds:
            booster = xgboost.train(start | settings, others, _TREES[-1])
            margins[:, rows] = [
                booster.inplace_predict(matrix[rows], iteration_range=(0, count), predict_type="margin")
                for count in _TREES
            ]
        for count, own in zip(_TREES, margins, strict=True):
            yield float(np.mean(np.logaddexp(0, own) - outcome * own)), settings, count, own


def isotonic_curve(margins: Column, outcome: Column) -> tuple[tuple[float, float], ...]:
    """Through the centre of each level stretch (Oron and Flournoy 2017), so that it ties no patients between its ends.

    Half a case is added at the bottom and half a non-case at the top, so that no risk is 0 or 1.
    """
    at, place = np.unique(np.append(margins, [margins.min(), margins.max()]).round(5), return_inverse=True)
    weights = np.append(np.ones(len(outcome)), [0.5, 0.5])
    people = np.bincount(place, weights)
    fitted = isotonic_regression(np.bincount(place, weights * np.append(outcome, [1, 0])) / people, weights=people)
    starts = fitted.blocks[:-1]
    centres = np.add.reduceat(people * at, starts) / fitted.weights
    return tuple((rounded(x), rounded(risk, 6)) for x, risk in zip(centres, fitted.x[starts], strict=True))


def _dependence(name: str, effects: Column, people: People) -> Dependence:
    """Shaded by age or else BMI, whose interactions the paper shows. Sorted, so that no order links two charts."""
    shadings = [other for other in ("age", "bmi", *people.candidates) if other in MEASURES and other != name]
    other = next((other for other in shadings if other in people.columns), name)
    dots = sorted(zip(people.columns[name], effects, people.columns[other], strict=True))
    values, own, shades = ([rounded(x, 3) for x in column] for column in zip(*dots, strict=True))
    return Dependence(name, values, own, other, shades)
