"""What every kind of risk model does."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]
Columns = Mapping[str, Column]
"""One column for each input, one row for each patient.

A measure is in its predictor's unit, a choice is the index of its level, a flag is 0 or 1, and unknown is NaN.
"""
Details = dict[str, NDArray[Any]]
"""What some models give beside the risk: numbers, or words with None for unknown."""


class Explanation(NamedTuple):
    risk: Column
    baseline: float
    """The log-odds of a typical patient."""
    contributions: Column
    """By input and patient, what it adds to the baseline: exact Shapley values."""


class RiskModel(Protocol):
    @property
    def inputs(self) -> tuple[str, ...]:
        """The predictors that it reads."""

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs without which it gives no risk."""

    def explain(self, columns: Columns) -> Explanation:
        """The risks, and what they are made of."""

    def risk(self, columns: Columns) -> Column:
        """Probabilities; NaN in a row that lacks a required input."""


def in_order(inputs: Sequence[str], contributions: Columns) -> Column:
    """An input that is not named adds nothing."""
    nothing = np.zeros_like(next(iter(contributions.values())))
    return np.array([contributions.get(name, nothing) for name in inputs])


def details_of(model: RiskModel, columns: Columns) -> Details:
    return model.details(columns) if hasattr(model, "details") else {}


def labels(names: Sequence[str], places: NDArray[np.intp], known: NDArray[np.bool_]) -> NDArray[np.object_]:
    return np.array([*names, None], object)[np.where(known, places, -1)]


def expit(log_odds: Column) -> Column:
    return np.asarray(0.5 * (1 + np.tanh(log_odds / 2)))


def logit(probability: Column) -> Column:
    """Always finite: a risk can round to exactly 0 or 1."""
    inside = np.clip(probability, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(inside / (1 - inside)))
