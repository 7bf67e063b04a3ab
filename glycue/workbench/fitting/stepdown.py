"""The full spline model, and Harrell's stepdown approximation of it."""

from typing import Any

import numpy as np

from glycue.models.protocol import Column
from glycue.workbench.fitting.design import Design
from glycue.workbench.fitting.regression import regress
from glycue.workbench.stats.sampling import Sampling

Selection = tuple[Column, list[dict[str, Any]]]
"""The coefficients, and the steps that led to them."""

_R_SQUARED = 0.95
_TRACE = 1e-8
"""Of ridge, which settles a column that is constant in a resample and changes nothing else."""


def full_model(design: Design, outcome: Column, sampling: Sampling, rng: np.random.Generator) -> Selection:
    return regress(design.matrix, outcome, sampling.weights).coefficients, []


def stepdown(design: Design, outcome: Column, sampling: Sampling, rng: np.random.Generator) -> Selection:
    """Least squares on the full model's log-odds, dropping whole predictors for as long as R2 stays at 0.95 or more.

    The order is that of rms's fastbw on ols(sigma = 1): the least rise in the squared error, less 2 for each column.
    """
    full, _ = full_model(design, outcome, sampling, rng)
    weights, slopes = sampling.weights, full[1:].copy()
    means = weights @ design.matrix / weights.sum()
    rooted = (design.matrix - means) * np.sqrt(weights)[:, None]
    products = rooted.T @ rooted
    total, error = slopes @ products @ slopes, 0.0
    inverse = np.linalg.inv(products + _TRACE * np.eye(len(slopes)))
    remaining, steps = {block.name: block.places for block in design.blocks}, []
    while len(remaining) > 1:
        rises = {name: slopes[own] @ np.linalg.solve(inverse[own, own], slopes[own]) for name, own in remaining.items()}
        name = min(remaining, key=lambda name: rises[name] - 2 * len(slopes[remaining[name]]))
        error += float(rises[name])
        if error > (1 - _R_SQUARED) * total:
            break
        steps.append({"dropped": name, "r_squared": float(1 - error / total)})
        own = remaining.pop(name)
        sweep = inverse[:, own] @ np.linalg.inv(inverse[own, own])
        slopes, inverse = slopes - sweep @ slopes[own], inverse - sweep @ inverse[own]
        slopes[own], inverse[own], inverse[:, own] = 0, 0, 0
    return np.append(full[0] + means @ (full[1:] - slopes), slopes), steps
