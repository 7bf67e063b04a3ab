"""Logistic regression, nearest neighbours and a support vector machine."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.spatial import KDTree
from sklearn.svm import SVC

from glycue.errors import InputError
from glycue.models.complete import Axis, coordinates
from glycue.models.instances import BANDS_FROM, POINT_DECIMALS, Neighbours, SupportVectors
from glycue.models.protocol import Column
from glycue.workbench.fitting.design import rounded
from glycue.workbench.fitting.regression import regress
from glycue.workbench.recipes.kuwait.tables import accuracy
from glycue.workbench.recipes.parts import LogisticFit, axes_of, linear_design, typical_of
from glycue.workbench.recipes.recipe import Learned, Options, People
from glycue.workbench.sections import Section

_COUNTS = range(4, 11)
"""The paper tries from 4, and ends with 6 to 10."""
_MOST_FOR_SVM = 10_000
"""About as many as the paper had. Its time grows faster than the square."""
_MOST_FOR_PLATT = 5000


class Count(Options, frozen=True):
    k: Annotated[int, Meta(ge=1, le=500)] | None = None


class Kernel(Options, frozen=True):
    gamma: Annotated[float, Meta(gt=0, le=100)] = 0.1
    cost: Annotated[float, Meta(gt=0, le=1000)] = 10


class WideKernel(Kernel, frozen=True):
    """The paper's, for hypertension in everyone."""

    gamma: Annotated[float, Meta(gt=0, le=100)] = 0.01
    cost: Annotated[float, Meta(gt=0, le=1000)] = 100


def logistic(people: People, options: Options, rng: np.random.Generator) -> Learned:
    fit = LogisticFit(design := linear_design(people), people)
    method = "Logistic regression on complete cases, with linear terms. Contributions are measured from the medians."
    return Learned(
        fit.model, method, lambda held: [*accuracy(people, held), fit.section()], remarks=tuple(design.remarks)
    )


def neighbours(people: People, options: Count, rng: np.random.Generator) -> Learned:
    axes, prevalence = axes_of(people.inputs, hamming=True), rounded(people.outcome.mean())
    points, counts = coordinates(axes, people.columns).round(POINT_DECIMALS), [options.k] if options.k else _COUNTS
    if 2 * counts[-1] > len(people):
        raise InputError(f"{len(people):,} people are too few for {counts[-1]} neighbours.")
    votes = np.empty((len(people), counts[-1]))
    for rows in people.folds(rng):
        _, nearest = KDTree(points[~rows]).query(points[rows], range(1, counts[-1] + 1))
        votes[rows] = people.outcome[~rows][nearest].cumsum(axis=1)
    right = {k: float(np.mean(((votes[:, k - 1] + prevalence) / (k + 1) > 0.5) == people.outcome)) for k in counts}
    k = max(right, key=right.__getitem__)
    # Shuffled, so that the file does not give away the order of the table.
    order = rng.permutation(len(people))
    cases = tuple((people.outcome[order] == 1).tolist())
    model = Neighbours(_typical(axes, people), axes, _listed(points[order]), cases, k, prevalence)
    tried = [{"k": count, "Right": share, "Chosen": count == k} for count, share in right.items()]
    table = Section("The number of neighbours", "By fivefold cross-validation.", tried, {"Right": ".1%"})
    method = (
        f"The share of cases among the {k} nearest patients, with the overall share as one more. The squared "
        "distance is Euclidean on standardised measures, plus the Hamming distance of the other inputs."
    )
    borderline = rounded(np.ceil(BANDS_FROM[0] * k) / (k + 1), 4)
    return Learned(model, method, lambda held: [*accuracy(people, held), table], (borderline, "The borderline band"))


def support_vectors(people: People, options: Kernel, rng: np.random.Generator) -> Learned:
    axes, aside = axes_of(people.inputs), people.folds(rng)[0]
    fitted, other = (
        people.within(~aside).at_most(_MOST_FOR_SVM, rng),
        people.within(aside).at_most(_MOST_FOR_PLATT, rng),
    )
    # With classes of unequal weight, a rare outcome's margin is flat and ranks nobody.
    machine = SVC(C=options.cost, gamma=options.gamma, class_weight="balanced")
    machine.fit(coordinates(axes, fitted.columns).round(POINT_DECIMALS), fitted.outcome)
    margins = machine.decision_function(coordinates(axes, other.columns))
    shift, slope = regress(margins[:, None], other.outcome).coefficients
    weights, intercept = (
        tuple(map(rounded, slope * machine.dual_coef_[0])),
        rounded(shift + slope * machine.intercept_[0]),
    )
    model = SupportVectors(
        _typical(axes, people), axes, _listed(machine.support_vectors_), weights, options.gamma, intercept
    )
    method = (
        f"A support vector machine (radial kernel, gamma {options.gamma:g}, cost {options.cost:g}, classes weighted "
        f"equally) on the standardised values of {len(fitted):,} people. Platt's scaling on {len(other):,} others "
        "makes its margin a risk."
    )
    return Learned(model, method, lambda held: accuracy(people, held))


def _typical(axes: tuple[Axis, ...], people: People) -> dict[str, float | str]:
    return typical_of({axis.input: people.columns[axis.input] for axis in axes})


def _listed(points: Column) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, points.tolist()))
