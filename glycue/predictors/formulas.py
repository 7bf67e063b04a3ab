"""Predictors that are computed from others. Each formula takes single values or whole columns."""

from typing import Any

import numpy as np

# A float, an array or a pandas column; the result is of the same kind.
Numbers = Any

PARTS_OF_WHOLES = (("dbp", "sbp"), ("hdl", "total_cholesterol"), ("non_hdl", "total_cholesterol"))
"""In one reading or sample, the first of each pair is below the second."""


def egfr(creatinine: Numbers, age: Numbers, female: Numbers) -> Numbers:
    """CKD-EPI 2021, which has no race term (Inker et al. 2021). Creatinine is in mg/dL."""
    ratio = creatinine / np.where(female, 0.7, 0.9)
    low = np.minimum(ratio, 1) ** np.where(female, -0.241, -0.302)
    high = np.maximum(ratio, 1) ** -1.2
    return 142 * low * high * 0.9938**age * np.where(female, 1.012, 1)


def bmi(weight: Numbers, height: Numbers) -> Numbers:
    return weight / (height / 100) ** 2


def non_hdl(total_cholesterol: Numbers, hdl: Numbers) -> Numbers:
    return total_cholesterol - hdl


def whr(waist: Numbers, hip: Numbers) -> Numbers:
    return waist / hip
