"""A figure with its 95% interval."""

import numpy as np
from msgspec import Struct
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


def percentiles(samples: Column) -> Column:
    """The 95% interval over the first axis. NaN where over a tenth of the samples gave no figure."""
    known = ~np.isnan(samples)
    bounds = (np.quantile if known.all() else np.nanquantile)(
        np.where(known.mean(axis=0) >= 0.9, samples, np.inf), (0.025, 0.975), axis=0, method="inverted_cdf"
    )
    return np.where(np.isfinite(bounds), bounds, np.nan)


def from_bootstrap(value: float, samples: Column, *, test: bool = False) -> Estimate:
    low, high = percentiles(samples).tolist()
    if not test:
        return Estimate(value, low, high)
    on_the_rarer_side = min(np.sum(samples <= 0), np.sum(samples >= 0))
    return Estimate(value, low, high, min(1.0, float(2 * (on_the_rarer_side + 1) / (np.isfinite(samples).sum() + 1))))


def from_influence(value: float, influence: Column, sampling: Sampling) -> Estimate:
    """`influence` is each person's part in the figure's error."""
    error, freedom = float(np.sqrt(sampling.covariance(influence).item())), sampling.degrees_of_freedom
    margin = float(special.stdtrit(freedom, 0.975)) * error
    p = 2 * special.stdtr(freedom, -abs(value) / error) if error > 1e-12 else abs(value) < 1e-12
    return Estimate(value, value - margin, value + margin, float(p))
