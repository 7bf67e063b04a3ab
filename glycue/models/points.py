"""Published scores and screening rules: points for conditions that hold.

Unknown is not "no": a total is given only where no unknown value could change it.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.models.protocol import Column, Columns, Explanation, Strict, expit, in_order, require
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES

_UNKNOWN = 0.5
"""Between false and true, so that "and" is the minimum."""


class Bounds(Strict, frozen=True):
    at_least: float = -np.inf
    above: float = -np.inf
    below: float = np.inf

    def hold(self, x: Column) -> NDArray[np.bool_]:
        # Rounding undoes the error of a conversion: 64 kg at 160 cm is a BMI of 25, not 24.999999999999996.
        x = x.round(9)
        return np.asarray((x >= self.at_least) & (x > self.above) & (x < self.below))


Condition = Bounds | tuple[str, ...] | bool
"""Of a measure, of a choice, or of a flag."""


class Case(Strict, frozen=True):
    when: Annotated[dict[str, Condition], Meta(min_length=1)]
    points: float
    only_if_known: bool = False
    """For a refinement so small that the total is worth having without it."""

    def __post_init__(self) -> None:
        for name, condition in self.when.items():
            if isinstance(condition, tuple):
                fits = name in CHOICES and set(condition) <= set(CHOICES[name].levels)
            else:
                fits = name in (MEASURES if isinstance(condition, Bounds) else FLAGS)
            require(fits, f"the condition does not fit {name}")

    def truth(self, columns: Columns) -> Column:
        return np.asarray(np.min([_truth(name, when, columns[name]) for name, when in self.when.items()], axis=0))


def _truth(name: str, condition: Condition, x: Column) -> Column:
    if isinstance(condition, tuple):
        holds = np.isin(x, [CHOICES[name].levels.index(level) for level in condition])
    else:
        holds = condition.hold(x) if isinstance(condition, Bounds) else x == condition
    return np.where(np.isnan(x), _UNKNOWN, holds)


Item = Annotated[tuple[Case, ...], Meta(min_length=1)]
"""It is worth the points of the last case that holds, or none."""


def _points(item: Item, columns: Columns) -> Column:
    points = np.zeros(1)
    for case in item:
        truth = case.truth(columns)
        in_doubt = (truth == _UNKNOWN) & (points != case.points) & (not case.only_if_known)
        points = np.where(truth == 1, case.points, np.where(in_doubt, np.nan, points))
    return points


class Points(Strict, tag_field="kind", tag="points", dict=True, frozen=True):
    items: Annotated[tuple[Item, ...], Meta(min_length=1)]
    per_unit: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it)
    intercept: float | None = None
    """With one, the total is a log-odds, and gives a risk."""

    def __post_init__(self) -> None:
        require(self.per_unit.keys() <= MEASURES.keys(), "per_unit takes only measures")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        named = (name for item in self.items for case in item for name in case.when)
        return tuple(dict.fromkeys((*self.per_unit, *named)))

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs that every total needs. Which of the others are needed depends on the patient."""
        return tuple(self.per_unit)

    @property
    def is_rule(self) -> bool:
        """Whether it gives only 1, for met, or 0."""
        worth = {case.points for case in self.items[0]}
        return len(self.items) == 1 and worth <= {0, 1} and not self.per_unit and self.intercept is None

    def total(self, columns: Columns) -> Column:
        return np.asarray(sum(self._by_input(columns).values()))

    def in_doubt(self, columns: Columns) -> dict[str, NDArray[np.bool_]]:
        """For each input, the rows whose total waits on it."""
        doubts = {name: np.zeros(len(columns[name]), bool) for name in self.inputs}
        doubts |= {name: np.isnan(columns[name]) for name in self.per_unit}
        for item in self.items:
            unsettled = np.isnan(_points(item, columns))
            for case in item:
                matters = unsettled & (case.truth(columns) == _UNKNOWN) & (not case.only_if_known)
                for name in case.when:
                    doubts[name] |= matters & np.isnan(columns[name])
        return doubts

    def risk(self, columns: Columns) -> Column:
        return expit((self.intercept or 0) + self.total(columns))

    def explain(self, columns: Columns) -> Explanation:
        return Explanation(self.risk(columns), self.intercept or 0, in_order(self.inputs, self._by_input(columns)))

    def _by_input(self, columns: Columns) -> Columns:
        """The points of each item, under the first input that it reads."""
        points = {name: np.zeros_like(columns[name]) for name in self.inputs}
        points |= {name: worth * columns[name] for name, worth in self.per_unit.items()}
        for item in self.items:
            points[next(iter(item[0].when))] += _points(item, columns)
        return points
