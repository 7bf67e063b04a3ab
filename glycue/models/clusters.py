"""A logistic model for each cluster of patients, with the relative risk and the four grades of Luo et al."""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from glycue.models.complete import Axis, OnCompleteRows, coordinates, squared_distances
from glycue.models.logistic import Logistic
from glycue.models.network import Probability
from glycue.models.protocol import Column, Columns, Details, Strict, labels, require, require_plausible
from glycue.predictors.catalogue import CHOICES

GRADES = ("none", "low", "medium", "high")
AGE_GROUPS = range(20, 80, 5)
"""Where each starts. The first takes in anyone younger, and the last has no end."""
GLUCOSE = "fasting_glucose"
_MOST_CLUSTERS = 32
"""np.choose takes only so many arrays."""
_SEXES = CHOICES["sex"].levels


def peer_group(columns: Columns) -> NDArray[np.intp]:
    """Each patient's group of sex and age, as a number under 24. The men's come first."""
    return np.asarray(np.digitize(columns["age"], AGE_GROUPS[1:]) + len(AGE_GROUPS) * (columns["sex"] == 1))


class Cluster(Strict, frozen=True):
    centre: tuple[float, ...]
    model: Logistic
    usual_risks: dict[str, tuple[Probability, ...]]
    """By sex and age group, at the means of those without diabetes."""
    criteria: Annotated[dict[str, float], Meta(min_length=3, max_length=3)]
    """Each is met above its value."""

    def __post_init__(self) -> None:
        groups = {sex: len(risks) for sex, risks in self.usual_risks.items()}
        require(groups == dict.fromkeys(_SEXES, len(AGE_GROUPS)), "each sex has a usual risk for each age group")
        require_plausible(self.criteria)


class Clusters(OnCompleteRows, tag="clusters", frozen=True):
    axes: Annotated[tuple[Axis, ...], Meta(min_length=1)]
    clusters: Annotated[tuple[Cluster, ...], Meta(min_length=1, max_length=_MOST_CLUSTERS)]
    raised_above: float
    """The relative risk above which a patient has a grade."""
    glucose_above: float
    """The fasting glucose above which the grade is high, whatever else holds."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_plausible({GLUCOSE: self.glucose_above})
        modelled = [name for cluster in self.clusters for name in cluster.model.inputs]
        self._check_inputs(["age", "sex", *modelled, *(axis.input for axis in self.axes)])
        require(all(len(each.centre) == len(self.axes) for each in self.clusters), "a centre is on every axis")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.typical, *(n for each in self.clusters for n in each.criteria), GLUCOSE]))

    def nearest(self, columns: Columns) -> NDArray[np.intp]:
        centres = np.array([cluster.centre for cluster in self.clusters])
        return np.asarray(squared_distances(coordinates(self.axes, columns), centres).argmin(axis=1))

    def _risk(self, columns: Columns) -> Column:
        return np.asarray(np.choose(self.nearest(columns), [cluster.model.risk(columns) for cluster in self.clusters]))

    def usual_risk(self, columns: Columns) -> Column:
        risks = np.array([[risk for sex in _SEXES for risk in each.usual_risks[sex]] for each in self.clusters])
        return np.asarray(risks[self.nearest(columns), peer_group(columns)])

    def details(self, columns: Columns) -> Details:
        relative_risk = self.risk(columns) / self.usual_risk(columns)
        return {"relative_risk": relative_risk, "grade": self.grades(columns, relative_risk)}

    def grades(self, columns: Columns, relative_risk: Column) -> NDArray[np.object_]:
        """Each patient's least possible grade, as an unknown value could only raise it. "None" needs the glucose."""

        def above(name: str, value: float) -> NDArray[np.bool_]:
            # Rounding undoes the error of a conversion.
            return np.asarray(columns[name].round(9) > round(value, 9))

        met = [np.sum([above(*criterion) for criterion in each.criteria.items()], axis=0) for each in self.clusters]
        grade = np.where(relative_risk > self.raised_above, np.maximum(np.choose(self.nearest(columns), met), 1), 0)
        grade[above(GLUCOSE, self.glucose_above)] = GRADES.index("high")
        return labels(GRADES, grade, ~np.isnan(relative_risk) & ((grade > 0) | ~np.isnan(columns[GLUCOSE])))
