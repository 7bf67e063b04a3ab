"""Logistic regression with linear, product, spline and categorical terms."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from glycue.models.protocol import Column, Columns, Explanation, Strict, expit, in_order, require
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES

Effects = Iterator[tuple[str, Column]]


def spline_basis(x: Column, knots: Sequence[float]) -> list[Column]:
    """Harrell's restricted cubic spline: x, then one term for each knot but the last two.

    It is linear beyond the outer knots, and scaled by their squared distance, as in R's rms.
    """
    cubes = [np.maximum(x - knot, 0) ** 3 for knot in knots]
    before_last, last = knots[-2:]
    return [x] + [
        (cube - (cubes[-2] * (last - knot) - cubes[-1] * (before_last - knot)) / (last - before_last))
        / (last - knots[0]) ** 2
        for cube, knot in zip(cubes[:-2], knots, strict=False)
    ]


class Term(Strict, tag_field="form", frozen=True):
    def names(self) -> tuple[str, ...]:
        raise NotImplementedError

    def numeric(self) -> tuple[str, ...]:
        """The inputs that it takes as numbers."""
        return self.names()

    def value(self, columns: Columns) -> Column:
        raise NotImplementedError

    def typical_value(self, typical: Mapping[str, float]) -> float:
        return float(self.value({name: np.array([typical[name]]) for name in self.names()})[0])

    def effects(self, columns: Columns, typical: Mapping[str, float], typical_value: float) -> Effects:
        yield self.names()[0], self.value(columns) - typical_value


class OfOneInput(Term, frozen=True):
    input: str

    def names(self) -> tuple[str, ...]:
        return (self.input,)


class Linear(OfOneInput, tag="linear", frozen=True):
    coefficient: float

    def value(self, columns: Columns) -> Column:
        return self.coefficient * columns[self.input]


class Spline(OfOneInput, tag="spline", frozen=True):
    knots: tuple[float, ...]
    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        rising = len(self.knots) >= 3 and all(low < high for low, high in pairwise(self.knots))
        require(rising, "a spline needs three or more rising knots")
        require(len(self.coefficients) == len(self.knots) - 1, "a spline has one coefficient fewer than knots")

    def value(self, columns: Columns) -> Column:
        return np.asarray(np.dot(self.coefficients, spline_basis(columns[self.input], self.knots)))


class Category(OfOneInput, tag="category", frozen=True):
    coefficients: dict[str, float]
    """For every level."""
    average: float
    """Of the coefficients, over the people it was fitted on. No level is "typical"."""

    def __post_init__(self) -> None:
        levels = set(CHOICES[self.input].levels) if self.input in CHOICES else None
        require(set(self.coefficients) == levels, f"a category needs a coefficient for each level of {self.input}")

    def numeric(self) -> tuple[str, ...]:
        return ()

    def value(self, columns: Columns) -> Column:
        levels = CHOICES[self.input].levels
        return np.interp(columns[self.input], range(len(levels)), [self.coefficients[level] for level in levels])

    def typical_value(self, typical: Mapping[str, float]) -> float:
        return self.average


class Product(Term, tag="product", frozen=True):
    """An interaction, or a square."""

    inputs: tuple[str, str]
    coefficient: float

    def names(self) -> tuple[str, ...]:
        return self.inputs

    def value(self, columns: Columns) -> Column:
        return self.coefficient * columns[self.inputs[0]] * columns[self.inputs[1]]

    def effects(self, columns: Columns, typical: Mapping[str, float], typical_value: float) -> Effects:
        return _of_product(self.coefficient, self.inputs, columns, typical)


class Slope(Term, tag="slope", frozen=True):
    """An interaction: a further slope of a measure, for those at one level of a choice."""

    input: str
    choice: str
    level: str
    share: float
    """Of the people it was fitted on, at that level."""
    coefficient: float

    def __post_init__(self) -> None:
        require(self.choice in CHOICES and self.level in CHOICES[self.choice].levels, "a slope names a choice's level")

    def names(self) -> tuple[str, ...]:
        return self.input, self.choice

    def numeric(self) -> tuple[str, ...]:
        return (self.input,)

    def _applies(self, columns: Columns) -> Column:
        x = columns[self.choice]
        return np.where(np.isnan(x), np.nan, x == CHOICES[self.choice].levels.index(self.level))

    def value(self, columns: Columns) -> Column:
        return self.coefficient * columns[self.input] * self._applies(columns)

    def typical_value(self, typical: Mapping[str, float]) -> float:
        return self.coefficient * typical[self.input] * self.share

    def effects(self, columns: Columns, typical: Mapping[str, float], typical_value: float) -> Effects:
        own = {self.input: columns[self.input], self.choice: self._applies(columns)}
        return _of_product(self.coefficient, self.names(), own, {**typical, self.choice: self.share})


def _of_product(coefficient: float, pair: Sequence[str], own: Columns, typical: Mapping[str, float]) -> Effects:
    for name, other in (pair, pair[::-1]):
        yield name, coefficient * (own[name] - typical[name]) * (own[other] + typical[other]) / 2


class Logistic(Strict, tag_field="kind", tag="logistic", dict=True, frozen=True):
    intercept: float
    terms: tuple[Linear | Spline | Category | Product | Slope, ...]
    typical: dict[str, float]
    """The values against which a patient's are explained."""

    def __post_init__(self) -> None:
        numeric = {name for term in self.terms for name in term.numeric()}
        require(bool(self.terms), "a model needs at least one term")
        unknown = numeric - MEASURES.keys() - FLAGS.keys()
        require(not unknown, f"not numeric predictors: {', '.join(sorted(unknown))}")
        require(numeric <= self.typical.keys(), "every numeric input needs a typical value")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.names()))

    @property
    def required(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def degrees_of_freedom(self) -> int:
        """The coefficients that a fit of this form would estimate, the intercept aside."""
        return sum(
            len(term.coefficients) - isinstance(term, Category) if isinstance(term, Spline | Category) else 1
            for term in self.terms
        )

    @cached_property
    def _typical_values(self) -> list[float]:
        return [term.typical_value(self.typical) for term in self.terms]

    def risk(self, columns: Columns) -> Column:
        return expit(self.intercept + np.sum([term.value(columns) for term in self.terms], axis=0))

    def explain(self, columns: Columns) -> Explanation:
        contributions: dict[str, Column] = {}
        for term, typical_value in zip(self.terms, self._typical_values, strict=True):
            for name, effect in term.effects(columns, self.typical, typical_value):
                contributions[name] = contributions[name] + effect if name in contributions else effect
        baseline = self.intercept + sum(self._typical_values)
        return Explanation(self.risk(columns), baseline, in_order(self.inputs, contributions))
