"""The base of models that need every one of their inputs, and the space in which some of them measure distance."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from glycue.models.protocol import Column, Columns, Explanation, Strict, in_order, logit, require, shapley
from glycue.predictors.catalogue import CHOICES, PREDICTORS

MOST_INPUTS = 14
"""For a model that is explained by trying every coalition of them."""


class OnCompleteRows(Strict, tag_field="kind", dict=True, frozen=True):
    typical: Annotated[dict[str, float | str], Meta(min_length=1)]
    """The patient against whom others are explained. These are the inputs that it requires."""

    def __post_init__(self) -> None:
        for name, value in self.typical.items():
            require(name in PREDICTORS, f"{name} is not a predictor")
            fits = value in CHOICES[name].levels if name in CHOICES else not isinstance(value, str)
            require(fits, f"{value} is no value of {name}")

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.typical)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.required

    def risk(self, columns: Columns) -> Column:
        values = self._values(columns)
        found, complete = np.full(values.shape[1], np.nan), ~np.isnan(values).any(axis=0)
        if complete.any():
            found[complete] = self._risk_of(values[:, complete])
        return found

    def explain(self, columns: Columns) -> Explanation:
        values = np.array([self._explain_one(patient) for patient in self._values(columns).T])
        contributions = in_order(self.inputs, dict(zip(self.typical, values.T, strict=True)))
        return Explanation(self.risk(columns), self._baseline, contributions)

    def _risk(self, columns: Columns) -> Column:
        raise NotImplementedError

    def _explain_one(self, patient: Column) -> Column:
        return shapley(self._risk_of, patient, self._reference)

    def _check_inputs(self, names: Sequence[str]) -> None:
        require(set(names) <= self.typical.keys(), "every input needs a typical value")
        require(len(self.typical) <= MOST_INPUTS, f"a model of this kind has at most {MOST_INPUTS} inputs")

    def _values(self, columns: Columns) -> Column:
        return np.array([columns[name] for name in self.typical])

    def _risk_of(self, values: Column) -> Column:
        return self._risk(dict(zip(self.typical, values, strict=True)))

    @cached_property
    def _reference(self) -> Column:
        typical = self.typical.items()
        return np.array([CHOICES[name].levels.index(x) if isinstance(x, str) else x for name, x in typical], float)

    @cached_property
    def _baseline(self) -> float:
        return float(logit(self._risk_of(self._reference[:, None]))[0])


class Axis(Strict, frozen=True):
    """One dimension of distance: a measure, a flag, or whether a choice is at one level."""

    input: str
    centre: float
    scale: Annotated[float, Meta(gt=0)]
    level: str | None = None

    def __post_init__(self) -> None:
        levels = CHOICES[self.input].levels if self.input in CHOICES else (None,)
        require(self.level in levels, "an axis names a level of a choice, and of nothing else")

    def place(self, columns: Columns) -> Column:
        x = columns[self.input]
        return ((x == CHOICES[self.input].levels.index(self.level) if self.level else x) - self.centre) / self.scale


def coordinates(axes: Sequence[Axis], columns: Columns) -> Column:
    """Each patient's place on these axes, as a row."""
    return np.column_stack([axis.place(columns) for axis in axes])


def squared_distances(points: Column, others: Column) -> Column:
    return np.asarray((points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1))
