"""What every kind of risk model does."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]
Columns = Mapping[str, Column]
"""One column for each input, one row for each patient.

A measure is in its predictor's unit, a choice is the index of its level, a flag is 0 or 1, and unknown is NaN.
"""


class RiskModel(Protocol):
    @property
    def inputs(self) -> tuple[str, ...]:
        """The predictors that it reads."""

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs without which it gives no risk."""

    def explain(self, columns: Columns) -> tuple[float, dict[str, Column]]:
        """The log-odds of a typical patient, and what each input adds to it: exact Shapley values."""

    def risk(self, columns: Columns) -> Column:
        """Probabilities; NaN in a row that lacks a required input."""


def expit(log_odds: Column) -> Column:
    return np.asarray(0.5 * (1 + np.tanh(log_odds / 2)))


def logit(probability: Column) -> Column:
    """Always finite: a risk can round to exactly 0 or 1."""
    inside = np.clip(probability, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(inside / (1 - inside)))
