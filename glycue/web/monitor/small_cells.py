"""Counts that could point to a patient are kept off the page, and so is whatever would give them away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

FEWEST_SHOWN = 11


@dataclass(frozen=True)
class SmallCells:
    hides: bool

    def any_in(self, *counts: int) -> bool:
        return self.hides and any(0 < count < FEWEST_SHOWN for count in counts)

    def to_pool(self, rows: Mapping[str, Sequence[int]]) -> set[str]:
        """Of rows whose total is shown: those with a small count, and as many more as it takes to cover for them."""
        pooled = {name for name, counts in rows.items() if self.any_in(*counts)}
        for name in sorted(rows.keys() - pooled, key=lambda name: (sum(rows[name]), name)):
            if not self.any_in(*map(sum, zip(*(rows[each] for each in pooled), strict=True))):
                break
            pooled.add(name)
        return pooled
