"""Banded records as a network sees them: its tables from them, and their gaps filled from its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Index

Arcs = frozenset[tuple[int, int]]
"""From parent to child, by their places."""
Table = tuple[Column, list[int]]
"""The chances of a node's states, with the nodes along its axes. Its own is the last."""


@dataclass(frozen=True)
class Records:
    states: Index
    """A row for each node. A gap holds the state last drawn for it."""
    gaps: NDArray[np.bool_]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, states: Column, sizes: Sequence[int]) -> Self:
        return cls(np.nan_to_num(states).astype(np.intp), np.isnan(states), tuple(sizes))

    def resampled(self, rng: np.random.Generator) -> Self:
        rows = np.asarray(rng.integers(self.states.shape[1], size=self.states.shape[1]))
        return replace(self, states=self.states.take(rows, axis=1), gaps=self.gaps.take(rows, axis=1))

    def counts(self, family: Sequence[int], weights: Column | None = None) -> Column:
        shape = [self.sizes[node] for node in family]
        cells = np.ravel_multi_index(tuple(self.states[node] for node in family), shape)
        return np.bincount(cells, weights, int(np.prod(shape))).reshape(shape).astype(float)

    def margins(self) -> list[Table]:
        """The tables of a network with no arcs, from the known states alone."""
        counts = (self.counts([node], 1.0 - gaps) + 0.5 for node, gaps in enumerate(self.gaps))
        return [(own / own.sum(), [node]) for node, own in enumerate(counts)]

    def tables(self, arcs: Arcs) -> list[Table]:
        return [(chances(self.counts(family)), family) for family in families(arcs, len(self.sizes))]

    def fill(self, tables: Sequence[Table], rng: np.random.Generator) -> None:
        """One sweep of Gibbs sampling: each gap is drawn afresh, given the rest of its record."""
        for node in np.flatnonzero(self.gaps.any(axis=1)).tolist():
            rows = np.flatnonzero(self.gaps[node])
            likelihood = np.ones((len(rows), self.sizes[node]))
            for table, family in tables:
                if node in family:
                    others = tuple(self.states[other][rows] for other in family if other != node)
                    likelihood *= np.moveaxis(table, family.index(node), -1)[others]
            running = likelihood.cumsum(axis=1)
            self.states[node, rows] = (running < rng.random((len(rows), 1)) * running[:, -1:]).sum(axis=1)


def families(arcs: Arcs, nodes: int) -> list[list[int]]:
    return [[*sorted(parent for parent, child in arcs if child == node), node] for node in range(nodes)]


def chances(counts: Column) -> Column:
    """Posterior means. The Dirichlet prior of each row is worth one person, drawn from everyone."""
    margin = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + 0.5
    return np.asarray((counts + margin / margin.sum()) / (counts.sum(axis=-1, keepdims=True) + 1))
