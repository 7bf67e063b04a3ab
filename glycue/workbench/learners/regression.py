"""Logistic regression: one fit, and the choice of its predictors by AIC or by stepdown."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from glycue.errors import InputError
from glycue.models.logistic import Logistic
from glycue.models.protocol import Column, expit, logit
from glycue.workbench.data.dataset import Sample
from glycue.workbench.learners.design import Design, design_of
from glycue.workbench.stats.sampling import Sampling

Selection = tuple[Column, list[dict[str, Any]]]
"""The coefficients, and the steps that led to them."""

_R_SQUARED = 0.95
_TRACE = 1e-8
"""Of ridge, which settles a column that is constant in a resample and changes nothing else."""


@dataclass(frozen=True)
class Regression:
    matrix: Column
    outcome: Column
    weights: Column
    coefficients: Column
    """The intercept first."""

    def log_odds_of(self, matrix: Column) -> Column:
        return np.asarray(self.coefficients[0] + matrix @ self.coefficients[1:])

    @cached_property
    def log_odds(self) -> Column:
        return self.log_odds_of(self.matrix)

    @cached_property
    def deviance(self) -> float:
        return float(2 * self.weights @ (np.logaddexp(0, self.log_odds) - self.outcome * self.log_odds))

    @property
    def aic(self) -> float:
        return self.deviance + 2 * len(self.coefficients)

    @cached_property
    def covariance(self) -> Column:
        risk, terms = expit(self.log_odds), self._terms
        return np.asarray(np.linalg.pinv((terms.T * (self.weights * risk * (1 - risk))) @ terms, hermitian=True))

    def p_beyond(self, simpler: Regression) -> float:
        """The p-value of the likelihood ratio test against a simpler model."""
        freedom = len(self.coefficients) - len(simpler.coefficients)
        return float(special.chdtrc(freedom, max(simpler.deviance - self.deviance, 0)))

    def jackknife(self) -> Column:
        """Each row's log-odds from a fit to all the others, by one Newton step from this fit (Pregibon 1981)."""
        risk, spread = expit(self.log_odds), self.weights * ((self._terms @ self.covariance) * self._terms).sum(axis=1)
        return np.asarray(self.log_odds - spread * (self.outcome - risk) / (1 - spread * risk * (1 - risk)))

    @cached_property
    def _terms(self) -> Column:
        return np.column_stack([np.ones(len(self.outcome)), self.matrix])


def regress(matrix: Column, outcome: Column, weights: Column | None = None) -> Regression:
    weights = np.ones(len(outcome)) if weights is None else weights
    if not matrix.shape[1]:
        return Regression(matrix, outcome, weights, logit(np.array([np.average(outcome, weights=weights)])))
    solver = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    # Heavy weights leave its default penalty a mere trace, and the keyword for that differs between its versions.
    solver.fit(matrix, outcome, 1e6 * weights)
    return Regression(matrix, outcome, weights, np.append(solver.intercept_, solver.coef_))


def side_by_side(blocks: Mapping[str, Column], names: Collection[str]) -> Column:
    """The columns of these predictors, in the order of `blocks`."""
    return np.hstack([block if name in names else block[:, :0] for name, block in blocks.items()])


def by_aic(
    blocks: Mapping[str, Column], outcome: Column, start: Collection[str], weights: Column | None = None
) -> list[tuple[frozenset[str], float]]:
    """The steps of selection by AIC, each adding or dropping what lowers it most. The last is the model chosen."""
    tried: dict[frozenset[str], float] = {}

    def aic(names: frozenset[str]) -> float:
        if names not in tried:
            tried[names] = regress(side_by_side(blocks, names), outcome, weights).aic
        return tried[names]

    path = [frozenset(start)]
    while aic(best := min((path[-1] ^ {name} for name in blocks), key=aic)) < aic(path[-1]):
        path.append(best)
    return [(names, aic(names)) for names in path]


def full_model(design: Design, outcome: Column, sampling: Sampling, rng: np.random.Generator) -> Selection:
    return regress(design.matrix, outcome, sampling.weights).coefficients, []


def stepdown(design: Design, outcome: Column, sampling: Sampling, rng: np.random.Generator) -> Selection:
    """Harrell's stepdown: least squares on the full model's log-odds, dropping predictors while R2 is 0.95 or more.

    The order is that of rms's fastbw on ols(sigma = 1): the least rise in the squared error, less 2 for each column.
    """
    full, _ = full_model(design, outcome, sampling, rng)
    weights, slopes = sampling.weights, full[1:].copy()
    means = weights @ design.matrix / weights.sum()
    rooted = (design.matrix - means) * np.sqrt(weights)[:, None]
    products = rooted.T @ rooted
    total, error = slopes @ products @ slopes, 0.0
    inverse = np.linalg.inv(products + _TRACE * np.eye(len(slopes)))
    remaining, steps = {block.name: block.places for block in design.blocks}, []
    while len(remaining) > 1:
        rises = {name: slopes[own] @ np.linalg.solve(inverse[own, own], slopes[own]) for name, own in remaining.items()}
        name = min(remaining, key=lambda name: rises[name] - 2 * len(slopes[remaining[name]]))
        error += float(rises[name])
        if error > (1 - _R_SQUARED) * total:
            break
        steps.append({"dropped": name, "r_squared": float(1 - error / total)})
        own = remaining.pop(name)
        sweep = inverse[:, own] @ np.linalg.inv(inverse[own, own])
        slopes, inverse = slopes - sweep @ slopes[own], inverse - sweep @ inverse[own]
        slopes[own], inverse[own], inverse[:, own] = 0, 0, 0
    return np.append(full[0] + means @ (full[1:] - slopes), slopes), steps


class RegressionMethod(NamedTuple):
    """A way to choose the coefficients of a logistic model, which takes sampling weights."""

    name: str
    select: Callable[[Design, Column, Sampling, np.random.Generator], Selection]
    splines: bool
    description: str

    def fit(self, sample: Sample, candidates: Sequence[str], seed: int = 0) -> RegressionFit:
        def designed(sample: Sample, splines: bool) -> Design:
            return design_of(sample.columns(candidates), sample.outcome, sample.sampling.weights, splines=splines)

        name = sample.dataset.name
        with threadpool_limits(1):
            if sample.dataset.horizon:
                sample, _ = sample.at_horizon(regress(designed(sample, False).matrix, sample.outcome).log_odds)
            if not (design := designed(sample, self.splines)).blocks:
                raise InputError(" ".join([f"{name} has no predictor to fit on.", *design.remarks]))
            coefficients, path = self.select(design, sample.outcome, sample.sampling, np.random.default_rng(seed))
        if not coefficients[1:].any():
            raise InputError(f"No predictor was kept: the cases in {name} are too few, or no candidate predicts them.")
        if np.array_equal(design.log_odds(coefficients) > 0, sample.outcome):
            raise InputError("The predictors give the outcome exactly. Leave out any that the outcome is defined by.")
        weighting = "weighted" if sample.sampling.is_weighted else "unweighted"
        described = (
            f"Logistic regression on complete cases, {weighting}, {self.description}. "
            "Contributions are measured from the medians."
        )
        return RegressionFit(sample, design, design.model(coefficients), design.risk(coefficients), path, described)


class RegressionFit(NamedTuple):
    sample: Sample
    design: Design
    model: Logistic
    risk: Column
    path: list[dict[str, Any]]
    description: str
