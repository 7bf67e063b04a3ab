"""XGBoost's trees, as Glycue's model files hold them."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from glycue.models.protocol import Column, Columns
from glycue.models.trees import Split
from glycue.predictors.catalogue import CHOICES

_TREES, _LEARNING_RATE = 300, 0.3
_DECIMALS = 5


class Encoding:
    """Inputs as XGBoost's features: bins, so that it splits only at `cuts`, and float32 rounds none of them."""

    def __init__(self, names: Collection[str], cuts: Mapping[str, tuple[float, ...]]) -> None:
        self.cuts = cuts
        self.features: list[tuple[str, str | None]] = []
        for name in names:
            self.features += [(name, level) for level in CHOICES[name].levels] if name in CHOICES else [(name, None)]

    def matrix(self, columns: Columns) -> NDArray[np.float32]:
        return np.column_stack([self._encoded(columns[name], name, level) for name, level in self.features])

    def rising(self, names: Collection[str]) -> tuple[int, ...]:
        return tuple(int(name in names) for name, _ in self.features)

    def trees(self, booster: xgboost.Booster) -> list[Split | float]:
        return list(
            map(self._node, json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"])
        )

    def _encoded(self, x: Column, name: str, level: str | None) -> NDArray[np.float32]:
        known = x != CHOICES[name].levels.index(level) if level else np.searchsorted(self.cuts[name], x, side="right")
        return np.where(np.isnan(x), np.nan, known).astype(np.float32)

    def _node(self, tree: dict[str, Any], at: int = 0) -> Split | float:
        """A node of a tree in XGBoost's JSON, where a leaf has no children, and its value in place of a condition."""
        condition = tree["split_conditions"][at]
        if tree["left_children"][at] < 0:
            return round(float(condition), _DECIMALS)
        name, level = self.features[tree["split_indices"][at]]
        yes, no = self._node(tree, tree["left_children"][at]), self._node(tree, tree["right_children"][at])
        below, unknown_is_yes = np.ceil(condition), bool(tree["default_left"][at])
        if 0 < below <= (1 if level else len(self.cuts[name])):
            return Split(name, level or self.cuts[name][int(below) - 1], unknown_is_yes, yes, no)
        # The split parts the unknown from all the known, who go the same way at any test.
        known, unknown = (yes if below > 0 else no), (yes if unknown_is_yes else no)
        test = level or self.cuts[name][0]
        return Split(name, test, True, Split(name, test, False, known, unknown), known)


def boost(
    columns: Columns,
    cuts: Mapping[str, tuple[float, ...]],
    rising: Collection[str],
    *,
    target: Column,
    start: Column,
    weights: Column,
) -> tuple[Split, ...]:
    """Trees of depth 2 to add to the log-odds `start`. They never fall with an input in `rising`."""
    encoding = Encoding(columns, cuts)
    settings = {
        "objective": "binary:logistic",
        "max_depth": 2,
        "eta": _LEARNING_RATE,
        "monotone_constraints": encoding.rising(rising),
    }
    rows = xgboost.DMatrix(encoding.matrix(columns), target, weight=weights, base_margin=start)
    return tuple(tree for tree in encoding.trees(xgboost.train(settings, rows, _TREES)) if isinstance(tree, Split))
