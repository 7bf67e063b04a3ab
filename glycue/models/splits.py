"""The nodes of a decision tree."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from glycue.models.protocol import Column, Columns
from glycue.models.strict import Strict, require
from glycue.predictors.catalogue import CHOICES, PREDICTORS

Bins = NDArray[np.intp]


class Split(Strict, frozen=True):
    input: str
    test: float | str
    """Yes is below this number, or at this level of a choice."""
    unknown_is_yes: bool
    yes: "Split | float"
    no: "Split | float"

    def __post_init__(self) -> None:
        choice = CHOICES.get(self.input)
        fits = self.test in choice.levels if choice else self.input in PREDICTORS and not isinstance(self.test, str)
        require(fits, f"the test does not fit {self.input}")

    def says_yes(self, x: Column) -> NDArray[np.bool_]:
        known = x == CHOICES[self.input].levels.index(self.test) if isinstance(self.test, str) else x < self.test
        return np.where(np.isnan(x), self.unknown_is_yes, known)


Path = tuple[tuple[Split, bool], ...]


def leaves(node: Split | float, path: Path = ()) -> Iterator[tuple[Path, float]]:
    if isinstance(node, Split):
        yield from leaves(node.yes, (*path, (node, True)))
        yield from leaves(node.no, (*path, (node, False)))
    else:
        yield path, node


def cuts_of(paths: Iterable[Path], further: Iterable[tuple[str, Iterable[float]]] = ()) -> dict[str, Column]:
    """For each input, every value at which an answer changes, and then infinity."""
    found: dict[str, set[float]] = {}
    tests = ((split.input, [] if isinstance(split.test, str) else [split.test]) for path in paths for split, _ in path)
    for name, cuts in (*further, *tests):
        found.setdefault(name, set()).update(range(1, len(CHOICES[name].levels)) if name in CHOICES else cuts)
    return {name: np.array([*sorted(cuts), np.inf]) for name, cuts in found.items()}


def bins_of(cuts: dict[str, Column], columns: Columns) -> Bins:
    # Rounding undoes the error of a conversion. NaN sorts after infinity, and so gets the last bin.
    values = np.array([columns[name] for name in cuts]).round(9)
    return np.array([own.searchsorted(x, "right") for own, x in zip(cuts.values(), values, strict=True)])


def from_each_bin(name: str, cuts: Column) -> list[float]:
    """A value from each, but for the bin of the unknown."""
    return [0 if name in CHOICES else -np.inf, *cuts[:-1]]
