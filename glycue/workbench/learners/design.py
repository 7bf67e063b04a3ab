"""Candidate predictors as the columns of a regression, and its coefficients as a model."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glycue.models.logistic import Category, Linear, Logistic, Spline, spline_basis
from glycue.models.protocol import Column, Columns, expit
from glycue.predictors.catalogue import CHOICES, FLAGS
from glycue.tables.problems import Rows
from glycue.workbench.stats.sampling import Index

# Harrell's places for three knots.
_KNOT_QUANTILES = (0.1, 0.5, 0.9)
_FEWEST = 5
"""Cases, and others, that a level or a flag needs for a coefficient of its own."""
_DIGITS = 8


@dataclass(frozen=True)
class Block:
    """The columns of one predictor."""

    name: str
    places: slice
    typical: float
    knots: tuple[float, ...] = ()
    levels: tuple[int, ...] = ()

    @property
    def rare_levels(self) -> list[str]:
        """The levels of a choice that have no column, the commonest aside."""
        return [x for at, x in enumerate(CHOICES[self.name].levels) if at not in (*self.levels, self.typical)]


@dataclass(frozen=True)
class Design:
    matrix: Column
    """Standardised. Coefficients are on this scale, after an intercept."""
    blocks: tuple[Block, ...]
    means: Column
    scales: Column
    remarks: tuple[str, ...]
    limits: tuple[str, ...]
    """Those of the remarks that belong on the model's card."""

    def within(self, rows: Index) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def only(self, names: Collection[str]) -> Self:
        blocks = [block for block in self.blocks if block.name in names]
        columns = [place for block in blocks for place in range(block.places.start, block.places.stop)]
        moved = (slice(columns.index(b.places.start), columns.index(b.places.stop - 1) + 1) for b in blocks)
        return replace(
            self,
            matrix=self.matrix[:, columns],
            blocks=tuple(replace(block, places=places) for block, places in zip(blocks, moved, strict=True)),
            means=self.means[columns],
            scales=self.scales[columns],
        )

    @property
    def by_name(self) -> dict[str, Column]:
        return {block.name: self.matrix[:, block.places] for block in self.blocks}

    def log_odds(self, coefficients: Column) -> Column:
        return np.asarray(coefficients[0] + self.matrix @ coefficients[1:])

    def risk(self, coefficients: Column) -> Column:
        return expit(self.log_odds(coefficients))

    def kept(self, coefficients: Column) -> list[bool]:
        return [bool(coefficients[1:][block.places].any()) for block in self.blocks]

    def model(self, coefficients: Column) -> Logistic:
        slopes = coefficients[1:] / self.scales
        blocks = [block for block, kept in zip(self.blocks, self.kept(coefficients), strict=True) if kept]
        return Logistic(
            rounded(coefficients[0] - slopes @ self.means),
            tuple(_term(block, slopes[block.places], self.means[block.places]) for block in blocks),
            typical={block.name: block.typical for block in blocks if not block.levels},
        )


def design_of(candidates: Columns, outcome: Column, weights: Column, *, splines: bool) -> Design:
    """The design of these complete rows. A candidate that can get no coefficient is left out, with a remark."""
    blocks, columns, remarks, limits = [], [np.ones(len(outcome))], [], []
    for name, x in candidates.items():
        block, basis = _block(name, x, outcome, splines)
        if block.levels and (rare := block.rare_levels):
            usual = CHOICES[name].levels[int(block.typical)]
            limits.append(f"Too few people have {name} {' or '.join(rare)}, so they are scored as {usual}.")
            remarks.append(limits[-1])
        if not basis:
            remarks.append(f"{name} was left out: it hardly varies among the cases or among the others.")
        elif not independent([*columns, *basis]):
            remarks.append(f"{name} was left out: the candidates before it determine it.")
        else:
            blocks.append(replace(block, places=slice(len(columns) - 1, len(columns) - 1 + len(basis))))
            columns += basis
    matrix, means, scales = standardised(np.column_stack(columns)[:, 1:], weights)
    return Design(matrix, tuple(blocks), means, scales, tuple(remarks), tuple(limits))


def standardised(matrix: Column, weights: Column) -> tuple[Column, Column, Column]:
    means = weights @ matrix / weights.sum()
    centred = matrix - means
    scales = np.sqrt(weights @ centred**2 / weights.sum())
    # A rare flag can be constant in a resample.
    scales[scales < 1e-9] = 1
    return centred / scales, means, scales


def _block(name: str, x: Column, outcome: Column, splines: bool) -> tuple[Block, list[Column]]:
    def is_common(rows: Rows) -> bool:
        return bool(min(outcome[rows].sum(), (1 - outcome[rows]).sum()) >= _FEWEST)

    unplaced = slice(0)
    if name in CHOICES:
        commonest = int(np.bincount(x.astype(int)).argmax())
        others = [level for level in range(len(CHOICES[name].levels)) if level != commonest]
        levels = tuple(level for level in others if is_common(x == level)) if is_common(x == commonest) else ()
        return Block(name, unplaced, commonest, levels=levels), [(x == level).astype(float) for level in levels]
    low, middle, high = knots = tuple(map(rounded, np.quantile(x, _KNOT_QUANTILES)))
    if name in FLAGS:
        return Block(name, unplaced, float(middle > 0.5)), [x] if is_common(x == 1) and is_common(x == 0) else []
    if splines and low < middle < high and len(np.unique(x)) > len(knots):
        return Block(name, unplaced, middle, knots), spline_basis(x, knots)
    return Block(name, unplaced, middle), [x] if np.ptp(x) else []


def independent(columns: list[Column]) -> bool:
    matrix = np.array(columns)
    products = matrix @ matrix.T
    norms = np.sqrt(products.diagonal())
    return bool(np.linalg.eigvalsh(products / np.outer(norms, norms))[0] > 1e-11)


def _term(block: Block, slopes: Column, means: Column) -> Linear | Spline | Category:
    coefficients = tuple(map(rounded, slopes))
    if block.levels:
        own: Mapping[int, float] = dict(zip(block.levels, coefficients, strict=True))
        by_level = {level: own.get(index, 0.0) for index, level in enumerate(CHOICES[block.name].levels)}
        return Category(block.name, by_level, rounded(slopes @ means))
    return Spline(block.name, block.knots, coefficients) if block.knots else Linear(block.name, coefficients[0])


def rounded(number: float | Column, digits: int = _DIGITS) -> float:
    """A number to so many significant digits, so that the same fit on another machine gives the same file."""
    return float(f"{number:.{digits}g}")
