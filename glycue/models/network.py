"""A Bayesian network whose last node is the outcome. Whatever is unknown is summed out exactly."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import prod
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from glycue.models.protocol import Column, Columns, Explanation, Strict, in_order, logit, require, shapley
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS

Probability = Annotated[float, Meta(gt=0, lt=1)]
Cuts = tuple[float, ...]

MOST_NODES = 20
_MOST_BANDS = 128
_ROWS_AT_ONCE = 1000
_MOST_WORK = 2**30
_SEXES = CHOICES["sex"].levels


class Variable(Strict, frozen=True):
    """An input as states: the levels of a choice, no and yes, or the bands of a measure."""

    input: str
    cuts: Cuts | dict[str, Cuts] = ()
    """Where each band but the first starts, for everyone or by sex."""

    def __post_init__(self) -> None:
        require(self.input in PREDICTORS, f"{self.input} is not a predictor")
        require(not isinstance(self.cuts, dict) or set(self.cuts) == set(_SEXES), "cuts by sex need each sex")
        rising = all(low < high for cuts in self._by_sex for low, high in pairwise(cuts))
        alike = len(set(map(len, self._by_sex))) == 1 and bool(self._by_sex[0]) == (self.input in MEASURES)
        require(rising and alike, "a measure, and only a measure, has rising cuts; as many for each sex")
        require(self.size <= _MOST_BANDS, f"a measure has at most {_MOST_BANDS} bands")

    @property
    def _by_sex(self) -> list[Cuts]:
        return [self.cuts[sex] for sex in _SEXES] if isinstance(self.cuts, dict) else [self.cuts]

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.input, "sex") if isinstance(self.cuts, dict) else (self.input,)

    @property
    def size(self) -> int:
        return len(CHOICES[self.input].levels) if self.input in CHOICES else max(len(self._by_sex[0]), 1) + 1

    def states(self, columns: Columns) -> Column:
        x = columns[self.input]
        if not self.cuts:
            return x
        # Rounding undoes the error of a conversion.
        bands = [np.searchsorted(np.round(cuts, 9), x.round(9), "right") for cuts in self._by_sex]
        band = bands[0] + (bands[1] - bands[0]) * columns["sex"] if isinstance(self.cuts, dict) else bands[0]
        return np.where(np.isnan(x), np.nan, band)


class Node(Variable, frozen=True, kw_only=True):
    parents: tuple[str, ...] = ()
    chances: tuple[tuple[Probability, ...], ...]
    """Of each state, for each combination of the parents' states. The last parent changes fastest."""


class Network(Strict, tag_field="kind", tag="network", dict=True, frozen=True):
    nodes: Annotated[tuple[Node, ...], Meta(min_length=1, max_length=MOST_NODES)]
    parents: Annotated[tuple[str, ...], Meta(min_length=1)]
    """Of the outcome. As it has no children, these are its Markov blanket."""
    risks: tuple[Probability, ...]
    """For each combination of their states."""
    required: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        sizes, graph = {node.input: node.size for node in self.nodes}, {node.input: node.parents for node in self.nodes}
        require(len(sizes) == len(self.nodes), "an input has one node")
        require(set(self.required) <= sizes.keys(), "only a node can be required")
        for parents, rows in (*((node.parents, node.chances) for node in self.nodes), (self.parents, self.risks)):
            require(len(sizes.keys() & parents) == len(parents), "each parent is a node, and is named once")
            require(len(rows) == prod(map(sizes.__getitem__, parents)), "a table needs each combination of its parents")
        whole = all(len(row) == node.size and abs(sum(row) - 1) < 1e-4 for node in self.nodes for row in node.chances)
        require(whole, "the chances of a node's states add up to 1")
        try:
            TopologicalSorter(graph).prepare()
        except CycleError:
            raise ValueError("the arcs of a network form no cycle") from None
        require(self._work <= _MOST_WORK, "the network is too dense to explain a risk in time, and needs fewer arcs")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._places, *(name for node in self.nodes for name in node.reads)]))

    @cached_property
    def blanket(self) -> tuple[str, ...]:
        """The inputs that give the states of the outcome's parents."""
        return tuple(dict.fromkeys(name for node in self.nodes if node.input in self.parents for name in node.reads))

    def states(self, columns: Columns) -> Column:
        """Each patient's states, with a row for each node."""
        return np.array([node.states(columns) for node in self.nodes])

    def risk(self, columns: Columns) -> Column:
        lacking = np.isnan(sum(columns[name] for name in self.required))
        return np.where(lacking, np.nan, self._posterior(self.states(columns)))

    def explain(self, columns: Columns) -> Explanation:
        """The risks, and what each input adds for a patient of whom nothing is known. A shielded one adds nothing."""
        unknown = np.full(len(self.nodes), np.nan)
        values = np.array([shapley(self._posterior, self._unshielded(own), unknown) for own in self.states(columns).T])
        contributions = in_order(self.inputs, dict(zip(self._places, values.T, strict=True)))
        return Explanation(self.risk(columns), self._baseline, contributions)

    @cached_property
    def tables(self) -> list[tuple[Column, list[int]]]:
        """The table of each node, and last the outcome's, with the nodes along its axes."""
        families: list[tuple[Any, tuple[str, ...]]] = [
            (node.chances, (*node.parents, node.input)) for node in self.nodes
        ]
        found = []
        for numbers, family in (*families, (self.risks, self.parents)):
            axes = [self._places[name] for name in family]
            found.append((np.reshape(numbers, [self.nodes[axis].size for axis in axes]), axes))
        return found

    @cached_property
    def _places(self) -> dict[str, int]:
        return {node.input: place for place, node in enumerate(self.nodes)}

    @cached_property
    def _baseline(self) -> float:
        return float(logit(self._posterior(np.full((len(self.nodes), 1), np.nan)))[0])

    def _unshielded(self, states: Column) -> Column:
        """The known states that are linked to the outcome through unknown ones alone."""
        reached: set[int] = set()
        border = set(self.tables[-1][1])
        while border:
            reached |= border
            unknown = {place for place in border if np.isnan(states[place])}
            border = {place for _, family in self.tables if unknown.intersection(family) for place in family} - reached
        return np.where([place in reached for place in range(len(states))], states, np.nan)

    def _posterior(self, states: Column) -> Column:
        risks, blanket = self.tables[-1]
        found = risks[tuple(np.nan_to_num(states[blanket]).astype(int))]
        if (partial := np.isnan(states[blanket]).any(axis=0)).any():
            codes = np.nan_to_num(states[:, partial], nan=-1).astype(np.int16).T.copy()
            _, first, pattern = np.unique(codes.view(f"V{codes[0].nbytes}").ravel(), True, True)
            batches = (first[start : start + _ROWS_AT_ONCE] for start in range(0, len(first), _ROWS_AT_ONCE))
            joint = np.concatenate([np.einsum(*self._factors(codes[rows]), optimize=self._order) for rows in batches])
            found[partial] = (joint[:, 1] / joint.sum(axis=1))[pattern]
        return np.asarray(found)

    def _factors(self, codes: Any) -> list[Any]:
        """The operands of einsum: the tables, and for each node the states that a patient may be in."""
        outcome, patient = len(self.nodes), len(self.nodes) + 1
        *tables, (risks, blanket) = self.tables
        tables.append((np.stack([1 - risks, risks], axis=-1), [*blanket, outcome]))
        for place, node in enumerate(self.nodes):
            possible = np.vstack([np.eye(node.size), np.ones(node.size)])
            tables.append((possible[codes[:, place]], [patient, place]))
        return [*(part for table in tables for part in table), [patient, outcome]]

    @cached_property
    def _order(self) -> Any:
        factors = self._factors(np.zeros((_ROWS_AT_ONCE, len(self.nodes)), int))
        return np.einsum_path(*factors, optimize=("greedy", 2**40))[0]

    @property
    def _work(self) -> int:
        """About how many products it takes to explain one risk: a sum for each coalition of nodes near the outcome."""
        sizes = [node.size for node in self.nodes]
        families, work = [set(axes) for _, axes in self.tables], 0
        left, parents = set(range(len(sizes))), families[-1]
        near = set().union(*(each for each in families if each & parents))
        while left:
            joined = {place: set().union(*(each for each in families if place in each)) for place in left}
            cost, place = min((prod(sizes[axis] for axis in axes), place) for place, axes in joined.items())
            families = [*(each for each in families if place not in each), joined[place] - {place}]
            left.remove(place)
            work += cost
        return work * max(1 << len(near), _ROWS_AT_ONCE)
