"""Which arcs a network has: structural EM around pyAgrum's hill climbing, averaged over bootstrap samples."""

import warnings
from collections import Counter
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from glycue.workbench.recipes.guangzhou.counting import Arcs, Records, families

# Its bindings warn as they load, and crash if warnings are errors.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import pyagrum

MOST_PARENTS = 4
_FIRST_ROUNDS, _FURTHER_ROUNDS = 15, 3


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
    """Friedman's, with gaps drawn rather than averaged. Taking the likeliest state would make up dependences."""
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
