"""Dong et al. 2022: stepwise logistic regression, and XGBoost, on what is known without a laboratory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
import xgboost
from numpy.typing import NDArray
from scipy import special
from scipy.optimize import isotonic_regression

from glycue.models.logistic import Product
from glycue.models.protocol import Column
from glycue.models.trees import Forest, Split, cuts_of, leaves
from glycue.predictors.catalogue import CHOICES, MEASURES
from glycue.workbench.data.dataset import PREDICTS
from glycue.workbench.learners.design import Design, independent, rounded
from glycue.workbench.learners.regression import by_aic
from glycue.workbench.learners.trees import Encoding
from glycue.workbench.recipes.parts import Interaction, LogisticFit, linear_design, quantile_cuts, slope_at, typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, NothingLearnedError, Options, People, Recipe
from glycue.workbench.reports.sections import Dependence, Section

_SEVERE_VIF = 10
_SIGNIFICANT = 0.05

_GRID = {"max_depth": (1, 2, 3, 4), "eta": (0.03, 0.1), "min_child_weight": (1, 10)}
_TREES = (50, 100, 200)
_BINS = 64
_RISING = ("bmi", "waist", "whr", "sbp", "dbp")
"""The paper had clinicians judge the shape of each effect. Left free, few people give a thin waist the higher risk."""
_MOST_TUNED_ON, _DOTS = 20_000, 500

_XGBOOST = {"objective": "binary:logistic", "nthread": 1}
_ROUNDS, _ERROR = 100, 0.01
_MOST_ROWS, _ROWS_EXPLAINED = 20_000, 1000


def stepwise_logistic(people: People, options: Options, rng: np.random.Generator) -> Learned:
    design = everything = linear_design(people)
    while max((inflation := vifs(design)).values()) > _SEVERE_VIF:
        design = design.only(inflation.keys() - {max(inflation, key=inflation.__getitem__)})
    path = by_aic(design.by_name, people.outcome, start=design.by_name)
    if not (chosen := path[-1][0]):
        raise NothingLearnedError("No predictor was kept")
    fit = _with_interactions(design.only(chosen), people)

    def sections(_: HeldOut) -> Iterator[Section]:
        rows = [
            {"Candidate": name, "VIF": vif, "VIF after": inflation.get(name), "In the model": name in chosen}
            for name, vif in vifs(everything).items()
        ]
        text = f"Above 5 is collinear. While any was above {_SEVERE_VIF}, the highest was dropped."
        yield Section("Variance inflation", text, rows, {"VIF": ".1f", "VIF after": ".1f"})
        steps = [{"Step": "every candidate", "AIC": path[0][1]}] + [
            {"Step": f"{'drop' if after < before else 'add'} {min(before ^ after)}", "AIC": aic}
            for (before, _), (after, aic) in pairwise(path)
        ]
        yield Section("Stepwise selection", "Each step is the one that lowers the AIC most.", steps, {"AIC": ",.1f"})
        yield fit.section()

    method = (
        f"Logistic regression on complete cases. Candidates with a VIF above {_SEVERE_VIF} were dropped, the rest "
        "chosen stepwise both ways by AIC, and squares and interactions with age added while they had p < 0.05."
    )
    return Learned(fit.model, method, sections, remarks=everything.remarks, limits=everything.limits)


def vifs(design: Design) -> dict[str, float]:
    """Each predictor's variance inflation factor. For a choice, it is the highest of its levels'."""
    inflation = np.linalg.inv(design.matrix.T @ design.matrix / len(design.matrix)).diagonal()
    return {block.name: float(inflation[block.places].max()) for block in design.blocks}


def _with_interactions(design: Design, people: People) -> LogisticFit:
    fit, untried = LogisticFit(design, people), list(_interactions(design, people))
    while True:
        known = [np.ones(len(people)), *fit.regression.matrix.T]
        untried = [term for term in untried if independent([*known, term.value(people.columns)])]
        larger = [LogisticFit(design, people, [*fit.interactions, term]) for term in untried]
        best = min(larger, key=lambda each: each.regression.deviance, default=None)
        if not best or best.regression.p_beyond(fit.regression) >= _SIGNIFICANT:
            return fit
        fit = best


def _interactions(design: Design, people: People) -> Iterator[Interaction]:
    for block in design.blocks:
        if block.name in MEASURES:
            yield Product((block.name, block.name), 1)
        if block.name == "age" or "age" not in design.by_name:
            continue
        if block.levels:
            yield from (slope_at("age", block.name, level, people.columns) for level in block.levels)
        else:
            yield Product(("age", block.name), 1)


def boosted_trees(people: People, options: Options, rng: np.random.Generator) -> Learned:
    cuts = {name: quantile_cuts(x, _BINS) for name, x in people.inputs.items() if name not in CHOICES}
    verdicts = boruta(people, Encoding(people.candidates, cuts), rng)
    if not (kept := [name for name, verdict in verdicts.items() if verdict.is_kept]):
        raise NothingLearnedError("No predictor was kept")
    encoding, start = Encoding(kept, cuts), _XGBOOST | {"base_score": float(people.outcome.mean())}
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
        rivals["stepwise-logistic"] = stepwise_logistic(people, options, rng).parameters.risk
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
    """A rising curve through the centre of each level stretch (Oron and Flournoy 2017), which ties no patients.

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
    """An input's dependence plot, shaded by age or else BMI as in the paper. Sorted, so no order links two plots."""
    shadings = [other for other in ("age", "bmi", *people.candidates) if other in MEASURES and other != name]
    other = next((other for other in shadings if other in people.columns), name)
    dots = sorted(zip(people.columns[name], effects, people.columns[other], strict=True))
    values, own, shades = ([rounded(x, 3) for x in column] for column in zip(*dots, strict=True))
    return Dependence(name, values, own, other, shades)


class BorutaVerdict(NamedTuple):
    standing: Literal["important", "marginal", "unimportant"]
    importance: float
    """The median of its mean absolute SHAP value."""
    wins: float
    """The share of its rounds in which it beat every shadow."""

    @property
    def is_kept(self) -> bool:
        return self.standing == "important" or (self.standing == "marginal" and self.wins > 0.5)


def shap_values(booster: xgboost.Booster, matrix: NDArray[np.float32], owners: list[str]) -> dict[str, Column]:
    """SHAP values by input. `owners` has the input of each column, since a choice has several."""
    values = booster.predict(xgboost.DMatrix(matrix), pred_contribs=True)[:, :-1]
    return {name: values[:, np.array(owners) == name].sum(axis=1, dtype=float) for name in dict.fromkeys(owners)}


def boruta(people: People, encoding: Encoding, rng: np.random.Generator) -> dict[str, BorutaVerdict]:
    """Boruta (Kursa and Rudnicki 2010) on SHAP importance: a predictor must outdo shuffled copies of all of them."""
    owners = [name for name, _ in encoding.features]
    importances: dict[str, list[float]] = {name: [] for name in owners}
    wins, standing = dict.fromkeys(owners, 0), dict.fromkeys(owners, "marginal")
    for rounds in range(1, _ROUNDS + 1):
        live = [name for name in standing if standing[name] != "unimportant"]
        # On the same rows every time, a chance association would win again and again.
        found, best_shadow = _round(people.at_most(min(len(people) // 2, _MOST_ROWS), rng), encoding, live, rng)
        for name in live:
            importances[name].append(found[name])
            wins[name] += found[name] > best_shadow
            rarer = min(wins[name], rounds - wins[name])
            if standing[name] == "marginal" and special.bdtr(rarer, rounds, 0.5) < _ERROR / len(standing):
                standing[name] = "unimportant" if rarer == wins[name] else "important"
        if "marginal" not in standing.values():
            break
    return {
        name: BorutaVerdict(standing[name], float(np.median(own)), wins[name] / len(own))  # type: ignore[arg-type]
        for name, own in importances.items()
    }


def _round(
    people: People, encoding: Encoding, live: list[str], rng: np.random.Generator
) -> tuple[dict[str, float], float]:
    real, owners = encoding.matrix(people.columns), [name for name, _ in encoding.features]
    shadows = encoding.matrix({name: rng.permutation(x) for name, x in people.inputs.items()})
    matrix = np.hstack([real[:, np.isin(owners, live)], shadows])
    names = [name for name in owners if name in live] + [f"shadow {name}" for name in owners]
    settings = {"max_depth": 3, "eta": 0.1, "colsample_bynode": 0.5, "seed": rng.integers(2**31)}
    booster = xgboost.train(_XGBOOST | settings, xgboost.DMatrix(matrix, people.outcome), 50)
    values = shap_values(booster, matrix[rng.permutation(len(matrix))[:_ROWS_EXPLAINED]], names)
    found = {name: float(np.abs(own).mean()) for name, own in values.items()}
    return found, max(found[name] for name in found.keys() - set(live))


_recipe = partial(
    Recipe,
    citation="Dong W, et al. J Diabetes Investig 2022;13(8):1374-1386. doi:10.1111/jdi.13790.",
    candidates=(
        *("age", "sex", "smoking", "alcohol_drinks", "sleep_hours", "vigorous_minutes", "inactive", "fruit_servings"),
        *("sbp", "dbp", "bmi", "waist", "whr"),
    ),
    cohort="hong-kong",
    predicts=f"{PREDICTS} now",
)
RECIPES = {
    "hong-kong-lr": _recipe("Refit of the Hong Kong stepwise logistic model", learn=stepwise_logistic),
    "hong-kong-xgb": _recipe("Refit of the Hong Kong XGBoost model", learn=boosted_trees),
}
