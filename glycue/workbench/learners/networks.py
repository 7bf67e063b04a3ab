"""Learning a Bayesian network from banded records with gaps.

Its arcs come from structural EM around pyAgrum's hill climbing, averaged over bootstrap samples.
"""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from glycue.models.protocol import Column
from glycue.workbench.stats.sampling import Index

Arcs = frozenset[tuple[int, int]]
"""From parent to child, by their places."""
Table = tuple[Column, list[int]]
"""The chances of a node's states, with the nodes along its axes. Its own is the last."""

# Its bindings warn as they load, and crash if warnings are errors.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import pyagrum

MOST_PARENTS = 4
_FIRST_ROUNDS, _FURTHER_ROUNDS = 15, 3


@dataclass(frozen=True)
class Records:
    """Banded records, from which a network's tables are counted, and whose gaps are filled from its tables."""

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
    """A node's table as posterior means. The Dirichlet prior of each row is worth one person, drawn from everyone."""
    margin = counts.reshape(-1, counts.shape[-1]).sum(axis=0) + 0.5
    return np.asarray((counts + margin / margin.sum()) / (counts.sum(axis=-1, keepdims=True) + 1))


@dataclass(frozen=True)
class Constraints:
    black: Arcs
    white: Arcs


def is_allowed(arcs: Arcs, nodes: int) -> bool:
    parents = {family[-1]: family[:-1] for family in families(arcs, nodes)}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return False
    return max(map(len, parents.values())) <= MOST_PARENTS


def averaged(
    records: Records, constraints: Constraints, bootstraps: int, share: float, rng: np.random.Generator
) -> dict[tuple[int, int], float]:
    """The arcs that over `share` of the samples have in either direction, in the commoner one, with that share."""
    records.fill(records.margins(), rng)
    _structural_em(records, constraints, _FIRST_ROUNDS, rng)
    # Each sample starts from the gaps as that left them, and so needs few rounds.
    found = Counter(
        arc
        for _ in range(bootstraps)
        for arc in _structural_em(records.resampled(rng), constraints, _FURTHER_ROUNDS, rng)
    )
    strengths = {arc: (count + found[arc[::-1]]) / bootstraps for arc, count in found.items()}
    kept: dict[tuple[int, int], float] = {}
    for arc in sorted(found, key=lambda arc: (arc not in constraints.white, -strengths[arc], -found[arc], arc)):
        if strengths[arc] > share and is_allowed(frozenset([*kept, arc]), len(records.sizes)):
            kept[arc] = strengths[arc]
    return kept


def _structural_em(records: Records, constraints: Constraints, rounds: int, rng: np.random.Generator) -> Arcs:
    """Friedman's structural EM, with gaps drawn and not averaged. The likeliest state would make up dependences."""
    arcs = _search(records, constraints)
    for _ in range(rounds - 1 if records.gaps.any() else 0):
        records.fill(records.tables(arcs), rng)
        arcs = _search(records, constraints)
    return arcs


def _search(records: Records, constraints: Constraints) -> Arcs:
    patterns, counts = np.unique(np.ravel_multi_index(tuple(records.states), records.sizes), return_counts=True)
    names, domains = [f"n{node}" for node in range(len(records.sizes))], pyagrum.BayesNet()
    for name, size in zip(names, records.sizes, strict=True):
        domains.add(name, size)
    # It reads only files. Given a data frame, it would leave a copy in the temporary folder for good.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "patterns.csv"
        csv.write_csv(pa.table(list(np.unravel_index(patterns, records.sizes)), names), path)
        learner = pyagrum.BNLearner(str(path), domains)
    for row, count in enumerate(counts.tolist()):
        learner.setRecordWeight(row, count)
    for arc in sorted(constraints.black):
        learner.addForbiddenArc(*arc)
    for arc in sorted(constraints.white):
        learner.addMandatoryArc(*arc)
    learner.setNumberOfThreads(1)
    learner.setMaxIndegree(MOST_PARENTS)
    learner.useNoPrior()
    learner.useScoreBIC()
    learner.useGreedyHillClimbing()
    return frozenset(learner.learnDAG().arcs())
