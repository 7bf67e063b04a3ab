"""Boosted trees of any depth, whose sum a rising curve turns into a risk.

Shapley values are exact for that sum, and are scaled so as to add up to the log-odds of the risk.
"""

from functools import cached_property
from itertools import pairwise
from math import comb
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.models.complete import OnCompleteRows
from glycue.models.network import Probability
from glycue.models.protocol import Column, Columns, logit
from glycue.models.splits import Path, Split, bins_of, cuts_of, from_each_bin, leaves
from glycue.models.strict import require

_MOST_CUTS = 1024
"""Its tables have a cell for each cut and leaf."""
_ROWS_AT_ONCE = 200


class Forest(OnCompleteRows, tag="calibrated-trees", frozen=True):
    curve: Annotated[tuple[tuple[float, Probability], ...], Meta(min_length=1)]
    """Sums and their risks. It runs straight between them, and is level beyond them."""
    trees: Annotated[tuple[Split, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self._cuts.keys() == self.typical.keys(), "the typical values are those of the trees' inputs")
        require(max(map(len, self._cuts.values())) <= _MOST_CUTS + 1, f"an input has at most {_MOST_CUTS} cuts")
        rising = all(low[0] < high[0] and low[1] <= high[1] for low, high in pairwise(self.curve))
        require(rising, "the curve rises")

    def _risk(self, columns: Columns) -> Column:
        bins = bins_of(self._cuts, columns)
        parts = (bins[:, start : start + _ROWS_AT_ONCE] for start in range(0, bins.shape[1], _ROWS_AT_ONCE))
        return self._calibrated(np.concatenate([self._passes(part).all(axis=0) @ self._worth for part in parts]))

    def _explain_one(self, patient: Column) -> Column:
        """A leaf counts when all the inputs that only the patient passes have joined, and none that only fail them."""
        both = dict(zip(self.typical, np.column_stack([patient, self._reference]), strict=True))
        own, typical = self._passes(bins_of(self._cuts, both)).swapaxes(0, 1)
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
        """By input, patient and leaf."""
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
