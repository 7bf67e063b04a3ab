"""How people were sampled, and so how uncertain a figure is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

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
    ) -> "Sampling":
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

    def within(self, rows: Index) -> "Sampling":
        """A subgroup keeps every cluster, even one that holds none of its people."""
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
        """Of the sums of these terms over people."""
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
    return np.unique(labels, return_inverse=True)[1]


def _without_lone_clusters(stratum: Index) -> Index:
    """A stratum of one cluster shows no variation. Such strata are pooled, and a single one joins its neighbour."""
    lone = np.bincount(stratum)[stratum] == 1
    pool = stratum[lone].min(initial=stratum.max())
    return _numbered(np.where(lone, pool if lone.sum() > 1 else abs(pool - 1), stratum))
