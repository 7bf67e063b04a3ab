"""Cases and non-cases at each result. Every measure of one model is a function of this.

The weights can have a leading axis of bootstrap samples, so that one sort serves them all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Index

BINS = 400
"""For curves and bootstrap samples, whose cost then does not grow with the number of people."""


@dataclass(frozen=True)
class Tally:
    results: Column
    """Distinct, and rising."""
    people: Column
    """Unweighted."""
    cases: Column
    others: Column

    @cached_property
    def everyone(self) -> Column:
        return self.cases + self.others

    @cached_property
    def cases_found(self) -> Column:
        """The cases found with each result as the threshold, and last with one that nobody reaches."""
        return _from_the_top(self.cases)

    @cached_property
    def others_tested(self) -> Column:
        return _from_the_top(self.others)

    def mean(self, values: Column) -> Column:
        return np.asarray((self.everyone * values).sum(-1) / self.everyone.sum(-1))

    @property
    def prevalence(self) -> Column:
        return np.asarray(self.cases.sum(-1) / self.everyone.sum(-1))

    def merged(self, starts: Index) -> Tally:
        """The tally in bins that start at these places. Each stands at the mean of its results."""
        people, sums, cases, others = (
            np.add.reduceat(column, starts, axis=-1)
            for column in (self.people, self.people * self.results, self.cases, self.others)
        )
        # Rounding must not put a bin below the threshold at which it starts.
        return Tally(np.maximum(sums / people, self.results[starts]), people, cases, others)

    def bin_starts(self, most: int, *thresholds: float) -> Index:
        """The starts of bins that are narrow in both people and results, none of which spans a threshold."""
        if len(self.results) <= most:
            return np.arange(len(self.results))
        steps = np.linspace(0, 1, most // 2, endpoint=False)
        by_people = np.searchsorted(np.cumsum(self.people), steps * self.people.sum())
        by_result = np.searchsorted(self.results, [*(self.results[0] + steps * np.ptp(self.results)), *thresholds])
        starts = np.union1d(by_people, by_result)
        return starts[starts < len(self.results)]


def tally(results: Column, outcome: Column, weights: Column) -> tuple[Tally, Index]:
    """The tally of these results, and each person's place in it."""
    distinct, place, people = np.unique(results, return_inverse=True, return_counts=True)
    cases, others = np.bincount(place, weights * outcome), np.bincount(place, weights * (1 - outcome))
    return Tally(distinct, people.astype(float), cases.astype(float), others.astype(float)), place


def _from_the_top(weights: Column) -> Column:
    sums = np.cumsum(weights[..., ::-1], axis=-1)[..., ::-1]
    return np.concatenate([sums, np.zeros_like(sums[..., :1])], axis=-1)
