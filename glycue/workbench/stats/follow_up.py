"""Outcomes that take time to happen, in people who were followed for different lengths of it."""

import numpy as np
from scipy import special

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Estimate

_DAYS = 365.25
_MOST_GROUPS, _PER_GROUP, _FEWEST_BEYOND = 40, 100, 10
"""The last two count people followed past the horizon without the outcome."""


def at_horizon(
    outcome: Column, years: Column, horizon: float, risk: Column, weights: Column | None = None
) -> tuple[Column, Column]:
    """Who had the outcome by then, and weights of one over the chance of being followed for long enough to tell.

    Those who were not get no weight. As the sick and the well are followed for different times, that chance is
    reckoned among people of like `risk`. In each such group, the weighted share of cases is Kaplan and Meier's.
    """
    weights = np.ones(len(outcome)) if weights is None else weights
    cases = (outcome == 1) & (years <= horizon)
    beyond = (years >= horizon) & ~cases
    chance = _chance_of_follow_up(outcome, years, horizon, weights)
    count = min(_MOST_GROUPS, int(beyond.sum()) // _PER_GROUP)
    groups = np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk, side="right")
    for rows in (groups == group for group in np.unique(groups)):
        if beyond[rows].sum() >= _FEWEST_BEYOND:
            chance[rows] = _chance_of_follow_up(outcome[rows], years[rows], horizon, weights[rows])
    return cases.astype(float), np.divide(weights, chance, out=np.zeros(len(chance)), where=cases | beyond)


def _chance_of_follow_up(outcome: Column, years: Column, horizon: float, weights: Column) -> Column:
    times, place = np.unique(years, return_inverse=True)
    lost, ended = (np.bincount(place, weights * side) for side in (1 - outcome, np.ones(len(outcome))))
    # A case comes before a loss at the same time.
    could_be_lost = lost + np.cumsum(ended[::-1])[::-1] - ended
    followed = np.cumprod([1, *(1 - lost / np.maximum(could_be_lost, 1e-300))])
    return np.asarray(followed[np.searchsorted(times, np.minimum(years, horizon))])


def harrell_c(risk: Column, outcome: Column, years: Column) -> float:
    """How often a case has the higher risk, against someone known to have gone longer without the outcome."""
    distinct, rank = np.unique(risk, return_inverse=True)
    # Latest first, to the day, and within a day the cases last.
    stage = -2 * np.round(years * _DAYS) + outcome
    order = np.argsort(stage, kind="stable")
    later, right, pairs = np.zeros(len(distinct)), 0.0, 0.0
    for group in np.split(order, np.flatnonzero(np.diff(stage[order])) + 1):
        if outcome[group[0]]:
            right += (np.cumsum(later) - later / 2)[rank[group]].sum()
            pairs += later.sum() * len(group)
        np.add.at(later, rank[group], 1)
    return float(right / pairs) if pairs else np.nan


def incidence(outcome: Column, years: Column) -> Estimate:
    """The cases per 1,000 person-years, with the exact Poisson interval."""
    cases = outcome.sum()
    bounds = special.gammaincinv([max(cases, 1e-12), cases + 1], [0.025, 0.975])
    return Estimate(*(1000 * np.array([cases, *bounds]) / years.sum()).tolist())
