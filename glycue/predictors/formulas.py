"""How a predictor is computed from others, in a chart and in a table alike."""

from collections.abc import Callable
from enum import Enum, auto
from math import nan
from typing import Any, NamedTuple

import numpy as np

Numbers = Any
"""A float, an array or a pandas column."""

PARTS_OF_WHOLES = (
    ("dbp", "sbp"),
    ("hdl", "total_cholesterol"),
    ("non_hdl", "total_cholesterol"),
    ("lymphocytes", "wbc"),
)
"""In one reading or sample, the first of each pair is below the second."""


class Reads(Enum):
    """Which values of its parts a derivation takes from a chart. A row of a table is one sample."""

    NEWEST = auto()
    """Each as a model would get it."""
    ONE_SAMPLE = auto()
    """The newest results that were measured together."""
    RANGE = auto()
    """Of the latest test of blood sugar outside an admission: 0 is normal, 1 prediabetic and 2 diabetic."""


class Derivation(NamedTuple):
    """A predictor's parts, its formula, and whether that wins over a reported value."""

    parts: tuple[str, ...]
    formula: Callable[..., Numbers]
    """It takes single numbers or whole columns, as `Predictor.encode` gives them, and NaN stays NaN."""
    how: str = ""
    """The note beside the value, in which {part} shows that part."""
    wins: bool = False
    """Over a reported value of the same day or row. Otherwise the newer wins, by the date of the first part."""
    reads: Reads = Reads.NEWEST
    any_part_will_do: bool = False


def egfr(creatinine: Numbers, age: Numbers, female: Numbers) -> Numbers:
    """CKD-EPI 2021, which has no race term (Inker et al. 2021). Creatinine is in mg/dL, and female is 1 or 0."""
    ratio = creatinine / _blend(female, 0.7, 0.9)
    exponent = _blend(ratio < 1, _blend(female, -0.241, -0.302), -1.2)
    return 142 * ratio**exponent * 0.9938**age * _blend(female, 1.012, 1)


def _blend(condition: Numbers, yes: Numbers, no: Numbers) -> Numbers:
    """`numpy.where`, which is slow on single values and would take NaN for yes."""
    return condition * yes + (1 - condition) * no


def same(value: Numbers) -> Numbers:
    return value


def is_prediabetic(test_range: Numbers) -> Numbers:
    """1 or 0. A result in the diabetic range is neither."""
    return np.where(test_range == 2, nan, test_range)


def either(first: Numbers, second: Numbers) -> Numbers:
    """1 if one flag is, and 0 only if both are."""
    return np.where(np.fmax(first, second) == 1, 1, first + second)
