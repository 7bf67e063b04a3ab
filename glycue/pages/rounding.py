"""Counts as a page that is passed around may show them: small ones hidden, and the rest rounded.

This is OpenSAFELY's method (docs.opensafely.org/outputs/sdc), which hides 7 or fewer and rounds to the nearest 5.
Glycue keeps totals true, so in rare tables a subtraction finds a count at either end of the hidden range. That range
is therefore 0 to 12, and no count from 1 to 11 can be found.
"""

from typing import NamedTuple

MOST_HIDDEN, STEP = 12, 5


class Count(NamedTuple):
    """What may be told of a count: that it is between these two."""

    least: int
    most: int

    @property
    def value(self) -> int | None:
        """The figure to show, or None if it is hidden."""
        return None if self.least == 0 < self.most else (self.least + self.most) // 2

    def share_of(self, whole: Count) -> float | None:
        return self.value / whole.value if self.value is not None and whole.value else None

    def __str__(self) -> str:
        return f"{self.most} or fewer" if self.value is None else f"{self.value:,}"


def rounded(count: int) -> Count:
    if count <= MOST_HIDDEN:
        return Count(0, MOST_HIDDEN)
    nearest = STEP * round(count / STEP)
    return Count(nearest - STEP // 2, nearest + STEP // 2)


def exact(count: int) -> Count:
    """A count of made-up patients."""
    return Count(count, count)
