"""Whether a model has drifted. It is judged on the true counts, before any is rounded or hidden."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from math import sqrt
from typing import NamedTuple

from glycue.store.totals import Cell

FEWEST_TESTS = 200
_TOLERATED = (0.9, 1.1)
_STANDARD_ERRORS = 3.5
"""Not 1.96, since the page is looked at again and again as the outcomes come in."""


class Sums(NamedTuple):
    """Tests and cases, set against what a model expected."""

    tests: int = 0
    cases: int = 0
    diabetic: int = 0
    expected: float = 0
    variance: float = 0

    @classmethod
    def of(cls, cells: Iterable[Cell]) -> Sums:
        return cls(*map(sum, zip(*(cell[-len(cls._fields) :] for cell in cells), strict=True)))

    @property
    def has_drifted(self) -> bool:
        """Whether the cases differ from those expected by more than matters, and by more than chance."""
        low, high = (self.expected * bound for bound in _TOLERATED)
        is_beyond_chance = abs(self.cases - self.expected) > _STANDARD_ERRORS * sqrt(self.variance)
        return self.tests >= FEWEST_TESTS and is_beyond_chance and not low <= self.cases <= high


def drifted_period(cells: Sequence[Cell], quarters: Mapping[str, date]) -> tuple[date, Sums] | None:
    """The first day and the sums of a period that drifted: the whole, or the last two quarters, which it can dilute."""
    starts = sorted(quarters.values())
    for since in (starts[0], starts[-2]):
        if (sums := Sums.of(cell for cell in cells if quarters[cell.quarter] >= since)).has_drifted:
            return since, sums
    return None
