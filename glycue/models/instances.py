"""Nearest neighbours and support vectors: the models that keep the rows they were fitted on."""

from functools import cached_property
from importlib.util import find_spec
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
lazy from scipy.spatial import KDTree

from glycue.errors import MissingExtraError
from glycue.models.complete import Axis, OnCompleteRows, coordinates, squared_distances
from glycue.models.network import Probability
from glycue.models.protocol import Column, Columns, Details, expit, labels, require

BANDS = ("low", "borderline", "high")
BANDS_FROM = (0.25, 0.5)
"""Of the neighbours. For 7 or 8 of them, this is the 0-1, 2-3 and 4 or more of Farran et al."""
POINT_DECIMALS = 4
_ROWS_AT_ONCE = 200


class HoldsPatients(OnCompleteRows, frozen=True):
    axes: Annotated[tuple[Axis, ...], Meta(min_length=1)]
    points: Annotated[tuple[tuple[float, ...], ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_inputs([axis.input for axis in self.axes])
        require(set(map(len, self.points)) == {len(self.axes)}, "a point has a number for each axis")

    def is_among(self, columns: Columns) -> bool:
        """Whether all but a few of its points are of these patients."""
        theirs = set(map(tuple, coordinates(self.axes, columns).round(POINT_DECIMALS).tolist()))
        return sum(point in theirs for point in self.points) >= 0.95 * len(self.points)

    @cached_property
    def _points(self) -> Column:
        return np.array(self.points)


class Neighbours(HoldsPatients, tag="nearest-neighbours", frozen=True):
    cases: tuple[bool, ...]
    k: Annotated[int, Meta(ge=1)]
    prevalence: Probability
    """It counts as one more neighbour, so that no risk is 0 or 1 and a tied vote goes to the larger class."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.k <= len(self.cases) == len(self.points), "each point is a case or not, and there are k or more")
        if not find_spec("scipy"):
            raise MissingExtraError("workbench")

    def _risk(self, columns: Columns) -> Column:
        _, nearest = self._tree.query(coordinates(self.axes, columns), range(1, self.k + 1))
        return np.asarray((self._cases[nearest].sum(axis=1) + self.prevalence) / (self.k + 1))

    def details(self, columns: Columns) -> Details:
        share = (self.risk(columns) * (self.k + 1) - self.prevalence).round() / self.k
        return {"band": labels(BANDS, np.digitize(share, BANDS_FROM), ~np.isnan(share))}

    @cached_property
    def _cases(self) -> Column:
        return np.array(self.cases, float)

    @cached_property
    def _tree(self) -> Any:

        return KDTree(self._points)


class SupportVectors(HoldsPatients, tag="support-vectors", frozen=True):
    """A radial SVM: the log-odds are the intercept, plus each point's weight × exp(-gamma × its squared distance)."""

    weights: tuple[float, ...]
    gamma: Annotated[float, Meta(gt=0)]
    intercept: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.weights) == len(self.points), "each point has a weight")

    def _risk(self, columns: Columns) -> Column:
        places = coordinates(self.axes, columns)
        batches = (places[start : start + _ROWS_AT_ONCE] for start in range(0, len(places), _ROWS_AT_ONCE))
        sums = [np.exp(-self.gamma * squared_distances(batch, self._points)) @ self._weights for batch in batches]
        return expit(self.intercept + np.concatenate(sums))

    @cached_property
    def _weights(self) -> Column:
        return np.array(self.weights)
