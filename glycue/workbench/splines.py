"""Fitting a logistic model with a restricted cubic spline for each measure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from glycue.models.logistic import Category, Logistic, Spline, spline_basis
from glycue.models.protocol import Column, Columns
from glycue.predictors.catalogue import CHOICES

# Harrell's places for three knots.
_KNOT_QUANTILES = (0.1, 0.5, 0.9)
_DIGITS = 8


def columns_of(people: pd.DataFrame, inputs: Sequence[str]) -> Columns:
    """A table's predictors as a model reads them."""

    def column(name: str) -> "pd.Series[float]":
        levels = CHOICES[name].levels if name in CHOICES else ()
        return people[name].map({level: index for index, level in enumerate(levels)}) if levels else people[name]

    return {name: np.asarray(column(name), dtype=np.float64) for name in inputs}


def fit_splines(columns: Columns, outcome: Column, weights: Column) -> Logistic:
    """By maximum likelihood, on complete rows."""
    knots = {name: _rounded(np.quantile(x, _KNOT_QUANTILES)) for name, x in columns.items() if name not in CHOICES}
    bases = {
        name: spline_basis(x, knots[name]) if name in knots else _indicators(x, name) for name, x in columns.items()
    }
    design = np.column_stack([np.ones_like(outcome), *(term for basis in bases.values() for term in basis)])
    fit = GLM(outcome, design, family=Binomial(), var_weights=weights / weights.mean()).fit()
    ends = np.cumsum([1, *map(len, bases.values())])
    intercept, *groups = map(_rounded, np.split(fit.params, ends[:-1]))
    terms = [
        Spline(name, knots[name], group) if name in knots else _category(name, group, columns[name], weights)
        for name, group in zip(bases, groups, strict=True)
    ]
    return Logistic(intercept[0], tuple(terms), typical={name: middle for name, (_, middle, _) in knots.items()})


def _indicators(x: Column, name: str) -> list[Column]:
    """For each level but the first."""
    return [(x == index).astype(float) for index in range(1, len(CHOICES[name].levels))]


def _category(name: str, others: tuple[float, ...], x: Column, weights: Column) -> Category:
    coefficients = (0.0, *others)
    [average] = _rounded(np.average(np.take(coefficients, x.astype(int)), weights=weights, keepdims=True))
    return Category(name, dict(zip(CHOICES[name].levels, coefficients, strict=True)), average)


def _rounded(numbers: Column) -> tuple[float, ...]:
    """So that the same fit on another machine gives the same file."""
    return tuple(float(f"{number:.{_DIGITS}g}") for number in numbers)
