"""How closely risks match what was observed."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy import special

from glycue.models.protocol import Column, expit, logit
from glycue.workbench.stats.sampling import Sampling
from glycue.workbench.stats.tally import BINS, Tally

_SPAN = 0.75
_FEW_RESULTS = 20
_CURVE_POINTS = 60
_MOST_STEPS = 60
_GROUPS = 10


def brier(tally: Tally) -> Column:
    errors = tally.cases @ (1 - tally.results) ** 2 + tally.others @ tally.results**2
    return np.asarray(errors / tally.everyone.sum(-1))


def observed_over_expected(tally: Tally) -> Column:
    return tally.prevalence / tally.mean(tally.results)


def shift(tally: Tally) -> Column:
    """The calibration intercept: what to add to the log-odds, with the slope held at 1."""
    log_odds = logit(tally.results)
    start = logit(tally.prevalence) - logit(tally.mean(tally.results))
    return _regress(tally, np.ones((1, len(log_odds))), log_odds, start[..., None])[..., 0]


def line(tally: Tally) -> tuple[Column, Column]:
    """The intercept and slope of the outcome's log-odds on the model's."""
    log_odds, base_rate = logit(tally.results), logit(tally.prevalence)
    start = np.stack([base_rate, np.zeros_like(base_rate)], axis=-1)
    fitted = _regress(tally, np.array([np.ones_like(log_odds), log_odds]), 0 * log_odds, start)
    return fitted[..., 0], np.where(len(log_odds) > 1, fitted[..., 1], np.nan)


def _regress(tally: Tally, terms: Column, offset: Column, coefficients: Column) -> Column:
    """Logistic fits to all bootstrap samples at once, which no library offers. NaN where there is no maximum."""
    count = len(terms)
    products = (terms[:, None] * terms).reshape(count**2, -1).T
    for _ in range(_MOST_STEPS):
        risk = expit(offset + coefficients @ terms)
        expected = tally.everyone * risk
        information = ((expected * (1 - risk)) @ products).reshape(*coefficients.shape, count) + 1e-12 * np.eye(count)
        step = np.linalg.solve(information, ((tally.cases - expected) @ terms.T)[..., None])[..., 0]
        size = np.abs(step).max(-1, keepdims=True)
        coefficients = coefficients + step / np.maximum(size, 1)
        if not (size > 1e-6).any():
            break
    return np.where((size > 1e-6) | (np.abs(coefficients).max(-1, keepdims=True) > 25), np.nan, coefficients)


class Smoothed(NamedTuple):
    risks: Column
    observed: Column
    ici: Column
    """The integrated calibration index: people's mean distance from the curve (Austin and Steyerberg 2019)."""


def smooth(tally: Tally) -> Smoothed:
    """Observed against predicted risk. A model with few distinct risks needs no smoothing."""
    if len(tally.results) <= _FEW_RESULTS:
        gaps = np.abs(tally.cases - tally.everyone * tally.results)
        return Smoothed(tally.results, tally.cases / tally.everyone, gaps.sum(-1) / tally.everyone.sum(-1))
    tally = tally.merged(tally.bin_starts(BINS))
    risks = tally.results[np.union1d(tally.bin_starts(_CURVE_POINTS), [len(tally.results) - 1])]
    observed = _loess(tally, risks)
    position = np.interp(tally.results, risks, np.arange(len(risks)))
    below, above, part = np.floor(position).astype(int), np.ceil(position).astype(int), position % 1
    at_each_result = observed[..., below] * (1 - part) + observed[..., above] * part
    return Smoothed(risks, observed, tally.mean(np.abs(at_each_result - tally.results)))


def _loess(tally: Tally, risks: Column) -> Column:
    """Loess with R's defaults: local quadratics on the nearest 75% of people. statsmodels' lowess takes no weights."""
    offsets, rows = tally.results - risks[:, None], np.arange(len(risks))
    nearest = np.argsort(np.abs(offsets), axis=1, kind="stable")
    last = (np.cumsum(tally.people[nearest], axis=1) < np.floor(_SPAN * tally.people.sum())).sum(axis=1)
    offsets /= np.maximum(np.abs(offsets[rows, nearest[rows, last]]), 1e-12)[:, None]
    near = np.maximum(1 - np.abs(offsets) * offsets * offsets, 0)
    moments = [(near * near * near).T]
    for _ in range(4):
        moments.append(moments[-1] * offsets.T)
    s0, s1, s2, s3, s4 = (tally.everyone @ moment for moment in moments)
    t0, t1, t2 = (tally.cases @ moment for moment in moments[:3])
    # The local intercept, by Cramer's rule. The trace of ridge makes it a local mean where the risks are tied.
    s2_ridged, s4_ridged = s2 + 1e-9 * s0, s4 + 1e-9 * s0
    a, b, c = s2_ridged * s4_ridged - s3 * s3, s2 * s3 - s1 * s4_ridged, s1 * s3 - s2_ridged * s2
    return np.asarray((a * t0 + b * t1 + c * t2) / (a * s0 + b * s1 + c * s2))


class RiskGroup(Struct):
    people: int
    predicted: float
    observed: float


class GoodnessOfFit(Struct):
    statistic: float
    degrees_of_freedom: float
    p: float
    groups: list[RiskGroup]


def hosmer_lemeshow(risk: Column, outcome: Column, sampling: Sampling) -> GoodnessOfFit:
    """The Hosmer-Lemeshow test on tenths of risk. No degree of freedom is lost, as the model was fitted on others.

    With weights, the variance of each tenth is the model's own. With clusters, the statistic gets Rao and Scott's
    second-order correction. A Wald test would reject a right model far too often where tenths are sparse.
    """
    weights = sampling.weights
    cuts = np.quantile(risk, np.arange(1, _GROUPS) / _GROUPS, weights=weights, method="inverted_cdf")
    _, group, people = np.unique(np.searchsorted(cuts, risk), return_inverse=True, return_counts=True)
    totals, expected, observed = (np.bincount(group, weights * values) for values in (1, risk, outcome))
    count, excess, freedom = len(people), observed - expected, sampling.degrees_of_freedom
    groups = list(
        map(RiskGroup, people.tolist(), (expected / totals).tolist(), (observed / totals).tolist(), strict=True)
    )
    # Hosmer and Lemeshow's variance, for the weighted count that Kish's size stands for.
    variance = expected * (1 - expected / totals) * np.bincount(group, weights**2) / totals
    statistic = float(np.sum(excess**2 / variance))
    if not sampling.is_clustered:
        return GoodnessOfFit(statistic, count, float(special.chdtrc(count, statistic)), groups)
    residuals = np.array([weights * (outcome - risk) * (group == index) for index in range(count)])
    effects = sampling.covariance(*(residuals / np.linalg.norm(residuals, axis=1, keepdims=True)))
    statistic, shape = float(statistic / effects.trace()), effects.trace() ** 2 / np.square(effects).sum()
    return GoodnessOfFit(
        float(statistic), float(shape), float(special.fdtrc(shape, shape * freedom, statistic)), groups
    )
