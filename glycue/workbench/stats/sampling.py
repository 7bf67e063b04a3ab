"""Sampling designs, and the 95% intervals that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray
from scipy import special

from glycue.errors import InputError
from glycue.models.protocol import Column

Index = NDArray[np.intp]


@dataclass(frozen=True)
class Sampling:
    """Clusters drawn within strata. In a simple sample, each person is a cluster and there is one stratum."""

    weights: Column
    """With a mean of 1."""
    cluster: Index
    """Of each person."""
    stratum: Index
    """Of each cluster, in rising order."""
    is_weighted: bool = False
    is_clustered: bool = False

    @classmethod
    def of(
        cls, count: int, weights: Column | None = None, strata: Column | None = None, clusters: Column | None = None
    ) -> Sampling:
        within = np.arange(count) if clusters is None else _numbered(clusters)
        stratum = np.zeros(count, np.intp) if strata is None else _numbered(strata)
        # A survey numbers its clusters afresh in each stratum.
        _, first, cluster = np.unique(stratum * count + within, return_index=True, return_inverse=True)
        if len(first) < 2:
            raise InputError("Everyone is in one cluster, from which no uncertainty can be estimated.")
        pooled = _without_lone_clusters(stratum[first])
        order = np.argsort(pooled, kind="stable")
        scaled = np.ones(count) if weights is None else weights / weights.mean()
        return cls(scaled, np.argsort(order)[cluster], pooled[order], weights is not None, clusters is not None)

    def within(self, rows: Index) -> Sampling:
        """The sampling of a subgroup. It keeps every cluster, even one that holds none of its people."""
        return replace(self, weights=self.weights[rows], cluster=self.cluster[rows])

    @cached_property
    def _sizes(self) -> Index:
        return np.bincount(self.stratum)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.stratum) - len(self._sizes)

    @property
    def kish_size(self) -> float:
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    def effective_size(self, values: Column) -> int:
        """The simple sample that would be as precise: Kish's, or less if clusters make the mean of `values` vaguer."""
        terms = self.weights * (values - np.average(values, weights=self.weights))
        inflation = self.covariance(terms).item() / (terms @ terms) if self.is_clustered and terms.any() else 1
        return round(self.kish_size / max(float(inflation), 1))

    def covariance(self, *terms: Column) -> Column:
        """The covariance of the sums of these terms over people."""
        totals = np.array([np.bincount(self.cluster, term, len(self.stratum)) for term in terms])
        means = np.array([np.bincount(self.stratum, total) for total in totals]) / self._sizes
        centred = totals - np.repeat(means, self._sizes, axis=1)
        return np.asarray((centred * np.repeat(self._sizes / (self._sizes - 1), self._sizes)) @ centred.T)

    @cached_property
    def _draws(self) -> tuple[Index, Index | int]:
        sizes = self._sizes
        starts = np.repeat(np.cumsum(sizes) - sizes, sizes - 1)
        return starts, np.repeat(sizes, sizes - 1) if len(sizes) > 1 else int(sizes[0])

    def draw(self, rng: np.random.Generator) -> Index:
        """How often each cluster is in a bootstrap sample: from each stratum, one fewer than it has (Rao and Wu)."""
        starts, among = self._draws
        drawn = rng.integers(among, size=len(starts))
        drawn += starts
        return np.bincount(drawn, minlength=len(self.stratum))

    @cached_property
    def weights_per_draw(self) -> Column:
        """What each person weighs for each time that their cluster is drawn."""
        return np.asarray(self.weights * (self._sizes / (self._sizes - 1))[self.stratum][self.cluster])

    def resample(self, rng: np.random.Generator) -> Column:
        """A bootstrap sample, as weights."""
        return np.asarray(self.weights_per_draw * self.draw(rng)[self.cluster])

    def folds(self, outcome: Column, count: int, rng: np.random.Generator) -> Index:
        """A fold for each person. A cluster stays together, and the cases are spread evenly."""
        present = np.bincount(self.cluster, minlength=len(self.stratum)) > 0
        cases = np.bincount(self.cluster, outcome, len(self.stratum))
        order = np.lexsort((rng.random(len(cases)), cases, ~present))
        return np.asarray((np.argsort(order) % count)[self.cluster])


def _numbered(labels: NDArray[np.generic]) -> Index:
    return np.asarray(np.unique(labels, return_inverse=True)[1])


def _without_lone_clusters(stratum: Index) -> Index:
    """The strata, with those of one cluster pooled, as they show no variation. A single one joins its neighbour."""
    lone = np.bincount(stratum)[stratum] == 1
    pool = stratum[lone].min(initial=stratum.max())
    return _numbered(np.where(lone, pool if lone.sum() > 1 else abs(pool - 1), stratum))


class Estimate(Struct, frozen=True, omit_defaults=True):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float
    p: float | None = None
    """Of a difference: two-sided, against none."""

    def excludes(self, value: float) -> bool:
        return value < self.low or self.high < value

    def covering(self, low: float, high: float) -> Estimate:
        return structs.replace(self, low=min(self.low, low), high=max(self.high, high))

    def within(self, least: float, most: float) -> Estimate:
        return Estimate(*np.clip([self.value, self.low, self.high], least, most).tolist())


def percentiles(samples: Column) -> Column:
    """The 95% interval over the first axis. NaN where over a tenth of the samples gave no figure."""
    known = ~np.isnan(samples)
    bounds = (np.quantile if known.all() else np.nanquantile)(
        np.where(known.mean(axis=0) >= 0.9, samples, np.inf), (0.025, 0.975), axis=0, method="inverted_cdf"
    )
    return np.where(np.isfinite(bounds), bounds, np.nan)


def bootstrap_bounds(value: Column, samples: Column, sampling: Sampling) -> Column:
    """The 95% interval: percentiles, or with clusters t times the standard error, as few make percentiles narrow."""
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
    return structs.replace(from_bootstrap(difference, samples, sampling), p=p)


def from_influence(value: float, influence: Column, sampling: Sampling) -> Estimate:
    """A figure's interval and test, from each person's part in its error."""
    return _from_error(value, float(np.sqrt(sampling.covariance(influence).item())), sampling)


def _from_error(value: float, error: float, sampling: Sampling) -> Estimate:
    freedom = sampling.degrees_of_freedom
    margin = float(special.stdtrit(freedom, 0.975)) * error
    p = 2 * special.stdtr(freedom, -abs(value) / error) if error > 1e-12 else abs(value) < 1e-12
    return Estimate(value, value - margin, value + margin, float(p))
