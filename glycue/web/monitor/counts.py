"""Tests and cases, set against what a model expected."""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

from glycue.models.groups import wilson
from glycue.store.totals import Cell

FEWEST_TESTS = 200
_TOLERATED = (0.9, 1.1)
_STANDARD_ERRORS = 3.5
"""Not 1.96, since the page is looked at again and again as the outcomes come in."""


class Counts(NamedTuple):
    tests: int = 0
    cases: int = 0
    diabetic: int = 0
    expected: float = 0
    variance: float = 0

    @classmethod
    def of(cls, parts: Iterable["Cell | Counts"]) -> "Counts":
        return cls(*map(sum, zip(*(part[-len(cls._fields) :] for part in parts), strict=True)))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.cases, self.tests - self.cases

    @property
    def interval(self) -> tuple[float, float]:
        """Of the share who were cases."""
        return wilson(self.cases / self.tests, self.tests)

    @property
    def has_drifted(self) -> bool:
        """By more than matters, and by more than chance."""
        low, high = (self.expected * bound for bound in _TOLERATED)
        is_beyond_chance = abs(self.cases - self.expected) > _STANDARD_ERRORS * sqrt(self.variance)
        return self.tests >= FEWEST_TESTS and is_beyond_chance and not low <= self.cases <= high
