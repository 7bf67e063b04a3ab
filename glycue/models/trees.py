"""Models of boosted trees: their splits, and the two kinds that are made of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from math import comb
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.models.complete import OnCompleteRows
from glycue.models.network import Probability
from glycue.models.protocol import Column, Columns, Explanation, Strict, expit, logit, require
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS

Bins = NDArray[np.intp]

_MOST_BOOSTED_CUTS = 128
_BOOSTED_BATCH = 1000

_MOST_FOREST_CUTS = 1024
"""Its tables have a cell for each cut and leaf."""
_FOREST_BATCH = 200


class Split(Strict, frozen=True):
    input: str
    test: float | str
    """Yes is below this number, or at this level of a choice."""
    unknown_is_yes: bool
    yes: Split | float
    no: Split | float

    def __post_init__(self) -> None:
        choice = CHOICES.get(self.input)
        fits = self.test in choice.levels if choice else self.input in PREDICTORS and not isinstance(self.test, str)
        require(fits, f"the test does not fit {self.input}")

    def says_yes(self, x: Column) -> NDArray[np.bool_]:
        known = x == CHOICES[self.input].levels.index(self.test) if isinstance(self.test, str) else x < self.test
        return np.where(np.isnan(x), self.unknown_is_yes, known)


Path = tuple[tuple[Split, bool], ...]


def leaves(node: Split | float, path: Path = ()) -> Iterator[tuple[Path, float]]:
    if isinstance(node, Split):
        yield from leaves(node.yes, (*path, (node, True)))
        yield from leaves(node.no, (*path, (node, False)))
    else:
        yield path, node


def cuts_of(paths: Iterable[Path], further: Iterable[tuple[str, Iterable[float]]] = ()) -> dict[str, Column]:
    """For each input, every value at which an answer changes, and then infinity."""
    found: dict[str, set[float]] = {}
    tests = ((split.input, [] if isinstance(split.test, str) else [split.test]) for path in paths for split, _ in path)
    for name, cuts in (*further, *tests):
        found.setdefault(name, set()).update(range(1, len(CHOICES[name].levels)) if name in CHOICES else cuts)
    return {name: np.array([*sorted(cuts), np.inf]) for name, cuts in found.items()}


class Binning:
    """Finds the bin of each input's value.

    The inputs share one search, since a call to NumPy is the main cost for one patient.
    """

    def __init__(self, cuts: dict[str, Column]) -> None:
        self._names, self._every_cut = tuple(cuts), np.unique(np.concatenate(list(cuts.values())))
        # By input, and by how many of all the cuts a value has reached: how many of them are its own.
        self._bins = np.array([[0, *own.searchsorted(self._every_cut, "right")] for own in cuts.values()])
        self._starts = self._bins.shape[1] * np.arange(len(cuts))[:, None]

    def __call__(self, columns: Columns) -> Bins:
        # Rounding undoes the error of a conversion. NaN sorts after infinity, and so gets the last bin.
        values = np.array([columns[name] for name in self._names]).round(9)
        places: Bins = self._starts + self._every_cut.searchsorted(values, "right")
        return self._bins.take(places)


def from_each_bin(name: str, cuts: Column) -> list[float]:
    """A value from each bin of an input, but for the bin of the unknown."""
    return [0 if name in CHOICES else -np.inf, *cuts[:-1]]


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
    """Boosted trees on top of step functions and their products.

    No term reads more than two inputs, so it folds into lookup tables, and its Shapley values have a closed form. They
    are measured from a patient of whom nothing is known but the `typical` values, so an unknown input adds nothing.
    """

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
            all(len(cuts) <= _MOST_BOOSTED_CUTS + 1 for cuts in self._cuts.values()),
            f"an input has at most {_MOST_BOOSTED_CUTS} cuts",
        )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self._cuts)

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.typical)

    def risk(self, columns: Columns) -> Column:
        bins = self._bins_of(columns)
        parts = (bins[:, start : start + _BOOSTED_BATCH] for start in range(0, bins.shape[1], _BOOSTED_BATCH))
        return self._risk(np.concatenate([self._look_up(part).sum(axis=0) for part in parts]), columns)

    def explain(self, columns: Columns) -> Explanation:
        tables, terms = self._tables, self._look_up(self._bins_of(columns))
        return Explanation(self._risk(terms.sum(axis=0), columns), tables.baseline, tables.shares @ terms)

    def _risk(self, sums: Column, columns: Columns) -> Column:
        for name in self.typical:
            # This is NaN where a required input is.
            sums = sums + 0 * columns[name]
        return expit(self._tables.baseline + sums)

    def _look_up(self, bins: Bins) -> Column:
        """The cell of each table for each patient."""
        _, cells, starts, (first, second), _ = self._tables
        places: Bins = starts + bins.take(first, axis=0) * cells.shape[1] + bins.take(second, axis=0)
        return cells.take(places)

    @cached_property
    def _paths(self) -> list[tuple[Path, float]]:
        return [leaf for tree in self.trees for leaf in leaves(tree)]

    @cached_property
    def _bins_of(self) -> Binning:
        return Binning(self._cuts)

    @cached_property
    def _cuts(self) -> dict[str, Column]:
        steps = ((steps.input, steps.cuts) for steps in (*self.effects, *self.scores))
        return cuts_of((path for path, _ in self._paths), steps)

    def _terms(self, width: int) -> Iterator[tuple[str, Column, str, Column]]:
        """The model as a sum of products of two functions, each given at a value from every bin of its input."""
        values, ones = {}, np.ones(width)
        for name, cuts in self._cuts.items():
            values[name] = np.array([*from_each_bin(name, cuts), *[np.nan] * (width - len(cuts))])
        for steps in self.effects:
            yield steps.input, steps.at(values[steps.input]), steps.input, ones
        scores = [steps.at(values[steps.input]) for steps in self.scores]
        for one, other, coefficient in self.products:
            yield self.scores[one].input, coefficient * scores[one], self.scores[other].input, scores[other]
        # Thousands of paths ask the same few hundred questions.
        passes: dict[tuple[str, float | str, bool, bool], Column] = {}
        for path, leaf in self._paths:
            names = sorted({split.input for split, _ in path})
            factors = [leaf * ones, ones]
            for split, answer in path:
                if (asked := (split.input, split.test, split.unknown_is_yes, answer)) not in passes:
                    passes[asked] = 1.0 * (split.says_yes(values[split.input]) == answer)
                place = names.index(split.input)
                factors[place] = factors[place] * passes[asked]
            yield names[0], factors[0], names[-1], factors[1]

    @cached_property
    def _tables(self) -> _Tables:
        place, width = {name: place for place, name in enumerate(self._cuts)}, max(map(len, self._cuts.values())) + 1
        reference = self._bins_of({name: np.array([self.typical.get(name, np.nan)]) for name in place})[:, 0]
        by_pair = defaultdict[tuple[int, int], list[tuple[Column, Column]]](list)
        for one, f, other, g in self._terms(width):
            a, b = place[one], place[other]
            by_pair[min(a, b), max(a, b)].append((f, g) if a <= b else (g, f))
        baseline, tables = self.intercept, defaultdict[tuple[int, int], Column](lambda: np.zeros((width, width)))
        for (a, b), terms in by_pair.items():
            f, g = np.array(terms).swapaxes(0, 1)
            if a == b:
                f, g = f * g, np.ones_like(g)
            f0, g0 = f[:, reference[a], None], g[:, reference[b], None]
            baseline += (f0 * g0).sum()
            tables[a, a] += np.diag(((f - f0) * g0).sum(axis=0))
            tables[b, b] += np.diag(((g - g0) * f0).sum(axis=0))
            # Not a matrix product, whose last digits depend on the number of threads.
            tables[a, b] += np.einsum("ti,tj->ij", f - f0, g - g0)
        pairs, starts = np.array(list(tables)).T, width * width * np.arange(len(tables))[:, None]
        shares = (pairs[:, None] == np.arange(len(place))[:, None]).sum(axis=0) / 2
        return _Tables(float(baseline), np.array(list(tables.values())), starts, pairs, shares)


class Forest(OnCompleteRows, tag="calibrated-trees", frozen=True):
    """Boosted trees of any depth, whose sum a rising curve turns into a risk.

    Shapley values are exact for that sum, and are scaled so as to add up to the log-odds of the risk.
    """

    curve: Annotated[tuple[tuple[float, Probability], ...], Meta(min_length=1)]
    """Sums and their risks. It runs straight between them, and is level beyond them."""
    trees: Annotated[tuple[Split, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self._cuts.keys() == self.typical.keys(), "the typical values are those of the trees' inputs")
        require(
            max(map(len, self._cuts.values())) <= _MOST_FOREST_CUTS + 1,
            f"an input has at most {_MOST_FOREST_CUTS} cuts",
        )
        rising = all(low[0] < high[0] and low[1] <= high[1] for low, high in pairwise(self.curve))
        require(rising, "the curve rises")

    def _risk(self, columns: Columns) -> Column:
        bins = self._bins_of(columns)
        parts = (bins[:, start : start + _FOREST_BATCH] for start in range(0, bins.shape[1], _FOREST_BATCH))
        return self._calibrated(np.concatenate([self._passes(part).all(axis=0) @ self._worth for part in parts]))

    def _explain_one(self, patient: Column) -> Column:
        """One patient's Shapley values.

        A leaf counts when all the inputs that only the patient passes have joined, and none that only fail them.
        """
        both = dict(zip(self.typical, np.column_stack([patient, self._reference]), strict=True))
        own, typical = self._passes(self._bins_of(both)).swapaxes(0, 1)
        needed, barring = own & ~typical, typical & ~own
        counts = needed.sum(axis=0), barring.sum(axis=0)
        worth = self._worth * (own | typical).all(axis=0) / self._orders[counts]
        values = needed @ (worth / np.maximum(counts[0], 1)) - barring @ (worth / np.maximum(counts[1], 1))
        gain = float(logit(self._risk_of(patient[:, None]))[0]) - self._baseline
        scale = gain / values.sum() if abs(values.sum()) > 1e-12 else 1
        by_input = dict(zip(self._cuts, scale * values, strict=True))
        return np.array([by_input[name] for name in self.typical])

    def _calibrated(self, sums: Column) -> Column:
        return np.asarray(np.interp(sums, *np.transpose(self.curve)))

    def _passes(self, bins: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether the tests on the way to a leaf are passed, by input, patient and leaf."""
        return np.array([table[own] for table, own in zip(self._tables, bins, strict=True)])

    @cached_property
    def _leaves(self) -> list[tuple[Path, float]]:
        return [leaf for tree in self.trees for leaf in leaves(tree)]

    @cached_property
    def _worth(self) -> Column:
        return np.array([worth for _, worth in self._leaves])

    @cached_property
    def _orders(self) -> Column:
        counts = range(len(self.typical) + 1)
        return np.array([[comb(needed + barring, needed) for barring in counts] for needed in counts], float)

    @cached_property
    def _bins_of(self) -> Binning:
        return Binning(self._cuts)

    @cached_property
    def _cuts(self) -> dict[str, Column]:
        return cuts_of(path for path, _ in self._leaves)

    @cached_property
    def _tables(self) -> list[NDArray[np.bool_]]:
        """For each input, by bin and leaf: whether it passes all its tests on the way there."""
        values = {name: np.array([*from_each_bin(name, cuts), np.nan]) for name, cuts in self._cuts.items()}
        tables = {name: np.ones((len(x), len(self._leaves)), bool) for name, x in values.items()}
        for leaf, (path, _) in enumerate(self._leaves):
            for split, answer in path:
                tables[split.input][:, leaf] &= split.says_yes(values[split.input]) == answer
        return list(tables.values())
