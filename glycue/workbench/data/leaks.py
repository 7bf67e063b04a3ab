"""Refusing a column of earlier results that was made from the very HbA1c that is the outcome."""

from collections.abc import Collection
from math import sqrt

import numpy as np

from glycue.errors import InputError
from glycue.tables.predictors import TablePredictors

_AS_HBA1C = {"earlier_hba1c": (0, 1), "mean_glucose": (46.7, 28.7)}
"""HbA1c = (value + the first) / the second. Laboratories report such an "average glucose" (Nathan 2008)."""
_STEP = 0.1
"""Between two HbA1c results, in points."""


def refuse_copies(predictors: TablePredictors, inputs: Collection[str]) -> None:
    """Two real results differ by one step, up or down, more often than they agree. Copies turn that around."""
    for name, (offset, scale) in _AS_HBA1C.items():
        if name not in inputs or not (predictors.has(name) and predictors.has("hba1c")):
            continue
        steps = np.round(np.abs((predictors[name].values + offset) / scale - predictors["hba1c"].values) / _STEP)
        same, near = int((steps == 0).sum()), int((steps == 1).sum())
        if same - near > 3 * sqrt(same + near):
            raise InputError(
                f"In {same:,} rows of {predictors.table.name}, {name} just repeats hba1c, which is the outcome. "
                "Fill it only from draws before that one, as glycue screen --validation-table does."
            )
