"""Predictors that are computed from others. Each formula takes single values or whole columns."""

from typing import Any

# A float, an array or a pandas column; the result is of the same kind.
Numbers = Any

PARTS_OF_WHOLES = (("dbp", "sbp"), ("hdl", "total_cholesterol"), ("non_hdl", "total_cholesterol"))
"""In one reading or sample, the first of each pair is below the second."""


def egfr(creatinine: Numbers, age: Numbers, female: Numbers) -> Numbers:
    """CKD-EPI 2021, which has no race term (Inker et al. 2021). Creatinine is in mg/dL."""
    ratio = creatinine / _either(female, 0.7, 0.9)
    exponent = _either(ratio < 1, _either(female, -0.241, -0.302), -1.2)
    return 142 * ratio**exponent * 0.9938**age * _either(female, 1.012, 1)


def _either(condition: Numbers, yes: Numbers, no: Numbers) -> Numbers:
    """`numpy.where` is slow on single values."""
    return condition * yes + (1 - condition) * no


def bmi(weight: Numbers, height: Numbers) -> Numbers:
    return weight / (height / 100) ** 2


def non_hdl(total_cholesterol: Numbers, hdl: Numbers) -> Numbers:
    return total_cholesterol - hdl


def whr(waist: Numbers, hip: Numbers) -> Numbers:
    return waist / hip
