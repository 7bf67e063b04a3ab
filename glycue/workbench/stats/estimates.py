"""A figure with its 95% interval."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy import special

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Sampling


class Estimate(Struct, frozen=True, omit_defaults=True):
    value: float
    low: float
    high: float
    p: float | None = None
    """Of a difference: two-sided, against none."""

    def excludes(self, value: float) -> bool:
        return value < self.low or self.high < value

    def covering(self, low: float, high: float) -> "Estimate":
        return replace(self, low=min(self.low, low), high=max(self.high, high))

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(*np.clip([self.value, self.low, self.high], least, most).tolist())


def percentiles(samples: Column) -> Column:
    """The 95% interval over the first axis. NaN where over a tenth of the samples gave no figure."""
    known = ~np.isnan(samples)
    bounds = (np.quantile if known.all() else np.nanquantile)(
        np.where(known.mean(axis=0) >= 0.9, samples, np.inf), (0.025, 0.975), axis=0, method="inverted_cdf"
    )
    return np.where(np.isfinite(bounds), bounds, np.nan)


def bootstrap_bounds(value: Column, samples: Column, sampling: Sampling) -> Column:
    """Percentiles are too narrow when clusters are few, so a clustered sample gets t times the standard error."""
    bounds = percentiles(samples)
    if sampling.is_clustered:
        margin = special.stdtrit(sampling.degrees_of_freedom, 0.975) * _spread(samples)
        bounds = np.where(np.isnan(bounds), np.nan, [value - margin, value + margin])
    return bounds


def _spread(samples: Column) -> Column:
    return np.asarray(np.ma.masked_invalid(samples).std(axis=0, keepdims=True).filled(np.nan)[0])


def from_bootstrap(value: float, samples: Column, sampling: Sampling) -> Estimate:
    low, high = bootstrap_bounds(np.array(value), samples, sampling).tolist()
    return Estimate(value, low, high).covering(value, value)


def bootstrap_test(difference: float, samples: Column, sampling: Sampling) -> Estimate:
    if sampling.is_clustered:
        return _from_error(difference, float(_spread(samples)), sampling)
    on_the_rarer_side = min(np.sum(samples <= 0), np.sum(samples >= 0))
    p = min(1.0, float(2 * (on_the_rarer_side + 1) / (np.isfinite(samples).sum() + 1)))
    return replace(from_bootstrap(difference, samples, sampling), p=p)


def from_influence(value: float, influence: Column, sampling: Sampling) -> Estimate:
    """`influence` is each person's part in the figure's error."""
    return _from_error(value, float(np.sqrt(sampling.covariance(influence).item())), sampling)


def _from_error(value: float, error: float, sampling: Sampling) -> Estimate:
    freedom = sampling.degrees_of_freedom
    margin = float(special.stdtrit(freedom, 0.975)) * error
    p = 2 * special.stdtr(freedom, -abs(value) / error) if error > 1e-12 else abs(value) < 1e-12
    return Estimate(value, value - margin, value + margin, float(p))
