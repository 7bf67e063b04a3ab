"""One logistic regression, what follows from its likelihood, and choosing its predictors by AIC."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from sklearn.linear_model import LogisticRegression

from glycue.models.protocol import Column, expit, logit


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

    def p_beyond(self, simpler: "Regression") -> float:
        """The likelihood ratio test."""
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
    """Each step adds or drops the predictor that lowers the AIC most. The last is the model chosen."""
    tried: dict[frozenset[str], float] = {}

    def aic(names: frozenset[str]) -> float:
        if names not in tried:
            tried[names] = regress(side_by_side(blocks, names), outcome, weights).aic
        return tried[names]

    path = [frozenset(start)]
    while aic(best := min((path[-1] ^ {name} for name in blocks), key=aic)) < aic(path[-1]):
        path.append(best)
    return [(names, aic(names)) for names in path]
