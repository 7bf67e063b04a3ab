"""The conditional probability table of a Bayesian network's outcome, given its yes-or-no parents."""

from itertools import combinations
from math import comb
from typing import Annotated

import numpy as np
from msgspec import Meta

from glycue.models.protocol import Column, Columns, logit
from glycue.models.strict import Strict, require
from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES

Probability = Annotated[float, Meta(gt=0, lt=1)]


class Parent(Strict, frozen=True):
    input: str
    prevalence: Probability
    """Stands in where the parent is unknown."""
    at_least: dict[str, float] | None = None
    """For a measure: by sex, the value from which the parent is true."""

    def __post_init__(self) -> None:
        if self.at_least is None:
            require(self.input in FLAGS, f"{self.input} is not a yes-or-no predictor")
        else:
            require(self.input in MEASURES, f"{self.input} is not a measure")
            require(set(self.at_least) == set(CHOICES["sex"].levels), "at_least needs a value for each sex")

    def chance(self, columns: Columns) -> Column:
        """1 or 0 where the parent is known, else its prevalence."""
        state = columns[self.input]
        if self.at_least is not None:
            cut_off = np.interp(columns["sex"], (0, 1), [self.at_least[sex] for sex in CHOICES["sex"].levels])
            state = np.heaviside(state - cut_off, 1)
        return np.where(np.isnan(state), self.prevalence, state)


class Cell(Strict, frozen=True):
    parents: tuple[bool, ...]
    risk: Probability


class ProbabilityTable(Strict, tag_field="kind", tag="probability-table", frozen=True):
    """Unknown parents are summed out as if independent of each other and of the known ones."""

    parents: Annotated[tuple[Parent, ...], Meta(min_length=1, max_length=6)]
    cells: tuple[Cell, ...]

    def __post_init__(self) -> None:
        rows = {cell.parents for cell in self.cells if len(cell.parents) == len(self.parents)}
        whole = len(rows) == len(self.cells) == 2 ** len(self.parents)
        require(whole, "the table needs one cell for each combination of its parents")

    @property
    def inputs(self) -> tuple[str, ...]:
        by_sex = any(parent.at_least for parent in self.parents)
        return tuple(parent.input for parent in self.parents) + ("sex",) * by_sex

    @property
    def required(self) -> tuple[str, ...]:
        return ()

    def risk(self, columns: Columns) -> Column:
        return self._average(np.array([parent.chance(columns) for parent in self.parents]))

    def explain(self, columns: Columns) -> tuple[float, dict[str, Column]]:
        chances = np.array([parent.chance(columns) for parent in self.parents])
        prevalences = np.array([[parent.prevalence] for parent in self.parents])
        count = len(self.parents)
        log_odds = {
            frozenset(known): logit(
                self._average(np.where(np.isin(range(count), known)[:, None], chances, prevalences))
            )
            for size in range(count + 1)
            for known in combinations(range(count), size)
        }
        contributions = {name: np.zeros(chances.shape[1]) for name in self.inputs}
        for known, without in log_odds.items():
            for index in set(range(count)) - known:
                gain = log_odds[known | {index}] - without
                contributions[self.parents[index].input] += gain / (count * comb(count - 1, len(known)))
        return float(logit(self._average(prevalences))[0]), contributions

    def _average(self, chances: Column) -> Column:
        """The cells, each weighted by the chance of its combination. `chances` has a row for each parent."""
        states = np.array([cell.parents for cell in self.cells])[:, :, None]
        weights = np.where(states, chances, 1 - chances).prod(axis=1)
        return np.asarray(np.dot([cell.risk for cell in self.cells], weights))
