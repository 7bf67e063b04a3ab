"""XGBoost trees of depth 2, as Glycue's model files hold them."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import xgboost

from glycue.models.boosted import Split
from glycue.models.protocol import Column, Columns
from glycue.predictors.catalogue import CHOICES

_TREES, _LEARNING_RATE = 300, 0.3
_DECIMALS = 5


def boost(
    columns: Columns,
    cuts: Mapping[str, tuple[float, ...]],
    rising: Collection[str],
    *,
    target: Column,
    start: Column,
    weights: Column,
) -> tuple[Split, ...]:
    """Trees to add to the log-odds `start`. They split only at `cuts`, and never fall with an input in `rising`."""
    features: list[tuple[str, str | None]] = []
    for name in columns:
        features += [(name, level) for level in CHOICES[name].levels] if name in CHOICES else [(name, None)]

    def encoded(name: str, level: str | None) -> Column:
        x = columns[name]
        known = x != CHOICES[name].levels.index(level) if level else np.searchsorted(cuts[name], x, side="right")
        return np.where(np.isnan(x), np.nan, known)

    def node(tree: dict[str, Any], at: int = 0) -> Split | float:
        """In XGBoost's JSON, a leaf has no children, and its value stands in place of a condition."""
        condition = tree["split_conditions"][at]
        if tree["left_children"][at] < 0:
            return round(float(condition), _DECIMALS)
        name, level = features[tree["split_indices"][at]]
        yes, no = node(tree, tree["left_children"][at]), node(tree, tree["right_children"][at])
        below, unknown_is_yes = np.ceil(condition), bool(tree["default_left"][at])
        if 0 < below <= (1 if level else len(cuts[name])):
            return Split(name, level or cuts[name][int(below) - 1], unknown_is_yes, yes, no)
        # The split parts the unknown from all the known, who go the same way at any test.
        known, unknown = (yes if below > 0 else no), (yes if unknown_is_yes else no)
        test = level or cuts[name][0]
        return Split(name, test, True, Split(name, test, False, known, unknown), known)

    matrix = np.column_stack([encoded(*feature).astype(np.float32) for feature in features])
    settings = {
        "objective": "binary:logistic",
        "max_depth": 2,
        "eta": _LEARNING_RATE,
        "monotone_constraints": tuple(int(name in rising) for name, _ in features),
    }
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, target, weight=weights, base_margin=start), _TREES)
    trees = map(node, json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"])
    return tuple(tree for tree in trees if isinstance(tree, Split))
