"""How many people it takes to develop or to validate a model of a yes-or-no outcome.

Riley RD, et al. Stat Med 2019;38:1276-1296, and Stat Med 2021;40:4230-4251. Their R packages simulate a million
people; here the same expectations are sums over a grid, and so do not depend on a seed.
"""

from math import asinh, ceil, log

import numpy as np
from scipy import special

from glycue.models.protocol import Column, expit

_Z = 1.96
_SHRINKAGE, _MARGIN = 0.9, 0.05
_RATIO_WIDTH, _SLOPE_WIDTH, _C_WIDTH = 0.2, 0.2, 0.1


def normal(mean: float, deviation: float) -> tuple[Column, Column]:
    """Points and weights for the mean of a function of a normal variable."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    return mean + deviation * points, weights / weights.sum()


def for_development(parameters: int, prevalence: float, c: float) -> dict[str, int]:
    """People needed for shrinkage of 0.9 or more, optimism in R2 within 0.05, and the overall risk within 0.05."""
    null = special.entr(prevalence) + special.entr(1 - prevalence)
    r2 = 1 - np.exp(2 * (_log_loss(prevalence, c) - null))
    optimism = r2 / (r2 + _MARGIN * (1 - np.exp(-2 * null)))
    return {
        "shrinkage": ceil(parameters / ((_SHRINKAGE - 1) * log(1 - r2 / _SHRINKAGE))),
        "optimism": ceil(parameters / ((optimism - 1) * log(1 - r2 / optimism))),
        "overall_risk": ceil((_Z / _MARGIN) ** 2 * prevalence * (1 - prevalence)),
    }


def _log_loss(prevalence: float, c: float) -> float:
    """The log loss of a calibrated model with this C, if its log-odds are normal among cases and among others."""
    gap = np.sqrt(2) * special.ndtri(np.clip(c, 0.51, 0.999))
    log_odds, weights = normal(special.logit(prevalence) - gap**2 / 2, gap)
    losses = prevalence * np.logaddexp(0, -log_odds - gap**2) + (1 - prevalence) * np.logaddexp(0, log_odds)
    return float(weights @ losses)


def for_validation(prevalence: float, c: float, log_odds: Column, weights: Column) -> dict[str, int]:
    """People needed for 95% intervals no wider than 0.2 for observed/expected and the slope, and 0.1 for C."""
    sizes = {"observed_over_expected": ceil((1 - prevalence) / (prevalence * (asinh(_RATIO_WIDTH / 2) / _Z) ** 2))}
    information = weights / weights.sum() * expit(log_odds) * expit(-log_odds)
    spread = information @ (log_odds - np.average(log_odds, weights=information)) ** 2
    if spread > 1e-12:
        sizes["slope"] = ceil((2 * _Z / _SLOPE_WIDTH) ** 2 / spread)
    # Newcombe's variance of C is (constant + per_person × n) / n², so the size is the root of a quadratic.
    scale, ties = c * (1 - c) / (prevalence * (1 - prevalence)), (1 - c) / (2 - c) + c / (1 + c)
    constant, per_person, variance = scale * (1 - ties), scale * ties / 2, (_C_WIDTH / (2 * _Z)) ** 2
    return sizes | {"c": ceil((per_person + np.sqrt(per_person**2 + 4 * variance * constant)) / (2 * variance))}
