"""What every kind of risk model is built on: its interface, the strictness of its file, and Shapley values."""

from collections.abc import Callable, Mapping, Sequence
from math import comb
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from glycue.predictors.catalogue import MEASURES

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
    """The contributions as a row for each input. An input that is not named adds nothing."""
    nothing = np.zeros_like(next(iter(contributions.values())))
    return np.array([contributions.get(name, nothing) for name in inputs])


def details_of(model: RiskModel, columns: Columns) -> Details:
    return model.details(columns) if hasattr(model, "details") else {}


def labels(names: Sequence[str], places: NDArray[np.intp], known: NDArray[np.bool_]) -> NDArray[np.object_]:
    return np.asarray(np.array([*names, None], object)[np.where(known, places, -1)])


def expit(log_odds: Column) -> Column:
    return np.asarray(0.5 * (1 + np.tanh(log_odds / 2)))


def logit(probability: Column) -> Column:
    """The log-odds, kept finite: a risk can round to exactly 0 or 1."""
    inside = np.clip(probability, 1e-15, 1 - 1e-15)
    return np.asarray(np.log(inside / (1 - inside)))


class Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of everything in a model file. A misspelt key there would change a risk, so none is passed over."""


def require(holds: bool, otherwise: str) -> None:
    """Refuse a model's file from `__post_init__`, where msgspec adds the place in the file to a ValueError."""
    if not holds:
        raise ValueError(otherwise)


def require_plausible(limits: Mapping[str, float]) -> None:
    """Refuse implausible limits, which a site may edit and might write in another unit."""
    for name, limit in limits.items():
        require(name in MEASURES, f"{name} is not a measure")
        require(MEASURES[name].is_plausible(limit), f"{limit:g} is no plausible {name} in {MEASURES[name].unit}")


def shapley(risk: Callable[[Column], Column], patient: Column, reference: Column) -> Column:
    """Exact Shapley values, by trying every coalition: what each of the patient's values adds to the log-odds.

    They are measured from the reference. `risk` takes a row for each input.
    """
    players = np.flatnonzero((patient != reference) & ~np.isnan(patient))
    coalitions = np.arange(2 ** len(players))
    joined = (coalitions >> np.arange(len(players))[:, None] & 1).astype(bool)
    mixed = np.repeat(reference[:, None], len(coalitions), axis=1)
    mixed[players] = np.where(joined, patient[players, None], mixed[players])
    log_odds, sizes = logit(risk(mixed)), joined.sum(axis=0)
    weights = np.array([1 / (len(players) * comb(len(players) - 1, size)) for size in range(len(players))])
    values = np.zeros(len(patient))
    for bit, player in enumerate(players):
        others = coalitions[~joined[bit]]
        values[player] = weights[sizes[others]] @ (log_odds[others | 1 << bit] - log_odds[others])
    return values
