"""Boosted trees on top of step functions and their products.

No term reads more than two inputs, so the model folds into lookup tables, and its Shapley values have a closed form.
They are measured from a patient of whom nothing is known but the `typical` values, so an unknown input adds nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glycue.models.protocol import Column, Columns, Explanation, expit
from glycue.models.splits import Bins, Path, Split, bins_of, cuts_of, from_each_bin, leaves
from glycue.models.strict import Strict, require
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS

_MOST_CUTS = 128
_ROWS_AT_ONCE = 1000


class Steps(Strict, frozen=True):
    """A function of one input, which is 0 where that is unknown."""

    input: str
    values: tuple[float, ...] | dict[str, float]
    """Below the first cut and from each cut on, or for each level of a choice. A flag has one cut, at 1."""
    cuts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(self.input in PREDICTORS, f"{self.input} is not a predictor")
        if self.input in CHOICES:
            fits = isinstance(self.values, dict) and set(self.values) == set(CHOICES[self.input].levels)
        else:
            rising = all(low < high for low, high in pairwise(self.cuts))
            fits = rising and isinstance(self.values, tuple) and len(self.values) == len(self.cuts) + 1
        require(fits, "steps need a value for each level, or rising cuts and one value more")

    def at(self, x: Column) -> Column:
        if isinstance(self.values, dict):
            levels = CHOICES[self.input].levels
            values, cuts = [self.values[level] for level in levels], range(1, len(levels))
        else:
            values, cuts = self.values, self.cuts  # type: ignore[assignment]
        return np.where(np.isnan(x), 0, np.take(values, np.searchsorted(cuts, x, side="right")))


class _Tables(NamedTuple):
    baseline: float
    cells: Column
    """By table and two bins. That of two inputs holds what they add beyond what each adds alone."""
    starts: Bins
    """Of each table, among all the cells."""
    pairs: Bins
    """The two inputs of each table. What an input adds alone is in a table that pairs it with itself."""
    shares: Column
    """Gives each input half of each table for each time that it is in the pair."""


class Boosted(Strict, tag_field="kind", tag="boosted-trees", dict=True, frozen=True):
    intercept: float
    typical: dict[str, float]
    """Of the measures that it requires."""
    effects: tuple[Steps, ...]
    scores: tuple[Steps, ...]
    products: tuple[tuple[int, int, float], ...]
    """The places of two scores, and the coefficient of their product."""
    trees: tuple[Split, ...]

    def __post_init__(self) -> None:
        places = {place for first, second, _ in self.products for place in (first, second)}
        require(places <= set(range(len(self.scores))), "a product names a score that is not there")
        require(bool(self.effects or self.trees), "a model needs an effect or a tree")
        require(self.typical.keys() <= MEASURES.keys() & set(self.inputs), "typical values are of its own measures")
        require(
            all(len({split.input for split, _ in path}) <= 2 for path, _ in self._paths),
            "a path reads at most two inputs",
        )
        require(
            all(len(cuts) <= _MOST_CUTS + 1 for cuts in self._cuts.values()), f"an input has at most {_MOST_CUTS} cuts"
        )

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self._cuts)

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.typical)

    def risk(self, columns: Columns) -> Column:
        bins = bins_of(self._cuts, columns)
        parts = (bins[:, start : start + _ROWS_AT_ONCE] for start in range(0, bins.shape[1], _ROWS_AT_ONCE))
        return self._risk(np.concatenate([self._look_up(part).sum(axis=0) for part in parts]), columns)

    def explain(self, columns: Columns) -> Explanation:
        tables, terms = self._tables, self._look_up(bins_of(self._cuts, columns))
        return Explanation(self._risk(terms.sum(axis=0), columns), tables.baseline, tables.shares @ terms)

    def _risk(self, sums: Column, columns: Columns) -> Column:
        lacking = np.isnan(sum(columns[name] for name in self.typical))
        return np.where(lacking, np.nan, expit(self._tables.baseline + sums))

    def _look_up(self, bins: Bins) -> Column:
        """By table and patient."""
        _, cells, starts, (first, second), _ = self._tables
        places: Bins = starts + bins.take(first, axis=0) * cells.shape[1] + bins.take(second, axis=0)
        return cells.take(places)

    @cached_property
    def _paths(self) -> list[tuple[Path, float]]:
        return [leaf for tree in self.trees for leaf in leaves(tree)]

    @cached_property
    def _cuts(self) -> dict[str, Column]:
        steps = ((steps.input, steps.cuts) for steps in (*self.effects, *self.scores))
        return cuts_of((path for path, _ in self._paths), steps)

    def _terms(self, width: int) -> Iterator[tuple[str, Column, str, Column]]:
        """The model as a sum of products of two functions, each given at a value from every bin of its input."""
        values = {}
        for name, cuts in self._cuts.items():
            values[name] = np.array([*from_each_bin(name, cuts), *[np.nan] * (width - len(cuts))])
        for steps in self.effects:
            yield steps.input, steps.at(values[steps.input]), steps.input, np.ones(width)
        scores = [steps.at(values[steps.input]) for steps in self.scores]
        for one, other, coefficient in self.products:
            yield self.scores[one].input, coefficient * scores[one], self.scores[other].input, scores[other]
        for path, leaf in self._paths:
            names = sorted({split.input for split, _ in path})
            factors = [np.full(width, leaf), np.ones(width)]
            for split, answer in path:
                factors[names.index(split.input)] *= split.says_yes(values[split.input]) == answer
            yield names[0], factors[0], names[-1], factors[1]

    @cached_property
    def _tables(self) -> _Tables:
        place, width = {name: place for place, name in enumerate(self._cuts)}, max(map(len, self._cuts.values())) + 1
        reference = bins_of(self._cuts, {name: np.array([self.typical.get(name, np.nan)]) for name in place})[:, 0]
        baseline, tables = self.intercept, defaultdict[tuple[int, int], Column](lambda: np.zeros((width, width)))
        for one, f, other, g in self._terms(width):
            (a, f), (b, g) = sorted([(place[one], f), (place[other], g)], key=lambda factor: factor[0])
            if a == b:
                f, g = f * g, np.ones(width)
            f0, g0 = f[reference[a]], g[reference[b]]
            baseline += f0 * g0
            tables[a, a] += np.diag((f - f0) * g0)
            tables[b, b] += np.diag((g - g0) * f0)
            tables[a, b] += np.outer(f - f0, g - g0)
        pairs, starts = np.array(list(tables)).T, width * width * np.arange(len(tables))[:, None]
        shares = (pairs[:, None] == np.arange(len(place))[:, None]).sum(axis=0) / 2
        return _Tables(float(baseline), np.array(list(tables.values())), starts, pairs, shares)
