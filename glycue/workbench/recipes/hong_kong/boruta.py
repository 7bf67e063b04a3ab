"""Boruta (Kursa and Rudnicki 2010) on SHAP importance: a predictor must outdo shuffled copies of all of them."""

from typing import Literal, NamedTuple

import numpy as np
import xgboost
from numpy.typing import NDArray
from scipy import special

from glycue.models.protocol import Column
from glycue.workbench.fitting.trees import Encoding
from glycue.workbench.recipes.recipe import People

SETTINGS = {"objective": "binary:logistic", "nthread": 1}
_ROUNDS, _ERROR = 100, 0.01
_MOST_ROWS, _ROWS_EXPLAINED = 20_000, 1000


class Verdict(NamedTuple):
    standing: Literal["important", "marginal", "unimportant"]
    importance: float
    """The median of its mean absolute SHAP value."""
    wins: float
    """The share of its rounds in which it beat every shadow."""

    @property
    def is_kept(self) -> bool:
        return self.standing == "important" or (self.standing == "marginal" and self.wins > 0.5)


def shap_values(booster: xgboost.Booster, matrix: NDArray[np.float32], owners: list[str]) -> dict[str, Column]:
    """By input. `owners` has the input of each column, since a choice has several."""
    values = booster.predict(xgboost.DMatrix(matrix), pred_contribs=True)[:, :-1]
    return {name: values[:, np.array(owners) == name].sum(axis=1, dtype=float) for name in dict.fromkeys(owners)}


def boruta(people: People, encoding: Encoding, rng: np.random.Generator) -> dict[str, Verdict]:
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
        name: Verdict(standing[name], float(np.median(own)), wins[name] / len(own))  # type: ignore[arg-type]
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
    booster = xgboost.train(SETTINGS | settings, xgboost.DMatrix(matrix, people.outcome), 50)
    values = shap_values(booster, matrix[rng.permutation(len(matrix))[:_ROWS_EXPLAINED]], names)
    found = {name: float(np.abs(own).mean()) for name, own in values.items()}
    return found, max(found[name] for name in found.keys() - set(live))
