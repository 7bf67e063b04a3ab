"""The gaps of real charts, made at random in complete rows."""

import numpy as np

from glycue.models.protocol import Column, Columns
from glycue.tables.problems import Rows

_CHEMISTRY, _LIVER = ("glucose", "egfr"), ("alt",)
_LIPIDS = ("hdl", "non_hdl", "triglycerides")
_BLOOD_COUNT, _DIFFERENTIAL = ("mch", "hemoglobin", "wbc"), ("lymphocytes",)
_LABORATORY = (*_CHEMISTRY, *_LIVER, *_LIPIDS, *_BLOOD_COUNT, *_DIFFERENTIAL)
_BEDSIDE = (("sex",), ("race",), ("bmi",), ("smoking",), ("sbp", "dbp"), ("hypertension",), ("antihypertensive",))

INPUTS = ("age", *(name for names in _BEDSIDE for name in names), *_LABORATORY)
PATTERNS = {
    "everything": (),
    "no labs": _LABORATORY,
    "basic panel only": tuple(name for name in _LABORATORY if name not in _CHEMISTRY),
    "lipids only": tuple(name for name in _LABORATORY if name not in _LIPIDS),
    "no BMI": ("bmi",),
    "no race": ("race",),
    "age alone": INPUTS[1:],
}
"""What a chart of each kind lacks."""


def with_gaps(columns: Columns, rng: np.random.Generator) -> dict[str, Column]:
    """Whole panels go together. The rates only have to give every pattern enough rows: no EHR was counted for them."""
    count = len(columns["age"])

    def chance(rate: float | Column) -> Rows:
        return np.asarray(rng.random(count) < rate)

    sparseness = rng.choice([0.03, 0.15, 0.5, 0.9], count, p=[0.45, 0.3, 0.15, 0.1])
    no_labs = chance(0.2)
    chemistry, blood_count = no_labs | chance(sparseness), no_labs | chance(sparseness) | chance(0.1)
    lacks = {names: chance(sparseness) for names in _BEDSIDE} | {
        _CHEMISTRY: chemistry,
        _LIVER: chemistry | chance(sparseness) | chance(0.1),
        _LIPIDS: no_labs | chance(sparseness) | chance(0.12),
        _BLOOD_COUNT: blood_count,
        _DIFFERENTIAL: blood_count | chance(sparseness) | chance(0.15),
    }
    # Now and then one result of a panel is missing too.
    gaps = {name: rows | chance(0.03 * (len(names) > 1)) for names, rows in lacks.items() for name in names}
    return {name: np.where(gaps.get(name, False), np.nan, column) for name, column in columns.items()}
