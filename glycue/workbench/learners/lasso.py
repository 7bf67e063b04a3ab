"""Logistic LASSO at the largest penalty within one standard error of the best, by tenfold cross-validation.

The penalties, and where their path ends, are glmnet's. scikit-learn's logistic solvers start each penalty afresh,
too slowly to bootstrap, so this takes Newton steps along the path, and hands the hard ones to its coordinate descent.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from glycue.models.protocol import Column, expit, logit
from glycue.workbench.learners.design import Design, standardised
from glycue.workbench.learners.regression import Selection
from glycue.workbench.stats.sampling import Index, Sampling

_FOLDS = 10
_PENALTIES = np.geomspace(1, 1e-4, 100)
_LEAST_GAIN = 1e-5
"""In the share of deviance explained."""
_MOST_STEPS, _GUESSES = 50, 5


def lasso(design: Design, outcome: Column, sampling: Sampling, rng: np.random.Generator) -> Selection:
    return lasso_on_folds(design.matrix, outcome, sampling.weights, sampling.folds(outcome, _FOLDS, rng))


def lasso_on_folds(matrix: Column, outcome: Column, weights: Column, folds: Index) -> Selection:
    scaled, means, scales = standardised(matrix, weights)
    held_out = (folds == np.unique(folds)[:, None]) * weights
    shares = held_out.sum(axis=1) / weights.sum()
    penalties, fits, deviances = zip(*_path(scaled, outcome, weights, held_out), strict=True)
    mean = np.array(deviances) @ shares
    error = np.sqrt((np.array(deviances) - mean[:, None]) ** 2 @ shares / (len(shares) - 1))
    chosen = int(np.argmax(mean <= mean.min() + error[mean.argmin()]))
    steps = [
        {"penalty": float(penalties[step]), "coefficients": int(np.count_nonzero(fit[1:]))}
        | {"deviance": float(mean[step]), "standard_error": float(error[step]), "chosen": step == chosen}
        for step, fit in enumerate(fits)
    ]
    slopes = fits[chosen][1:] / scales
    return np.append(fits[chosen][0] - slopes @ means, slopes), steps


def _path(scaled: Column, outcome: Column, weights: Column, held_out: Column) -> Iterator[tuple[float, Column, Column]]:
    """For each penalty: the fit to everyone, and each fold's deviance under the fit to the others."""
    terms = np.vstack([np.ones(len(outcome)), scaled.T])
    # The first problem is everyone. All are solved together, with its curvature.
    problems = np.vstack([weights, weights - held_out])
    problems /= problems.sum(axis=1, keepdims=True)
    observed = (problems * outcome) @ terms.T
    fits = np.zeros((len(problems), len(terms)))
    fits[:, 0] = logit(observed[:, 0])
    earlier, losses = fits, list[float]()
    for penalty in np.abs(observed[0, 1:]).max() * _PENALTIES:
        fits, earlier = np.where(fits == 0, 0, 2 * fits - earlier), fits
        risk = expit(fits[0] @ terms)
        rooted = terms * np.sqrt(problems[0] * risk * (1 - risk))
        curvature = rooted @ rooted.T
        for _ in range(_MOST_STEPS):
            risks = expit(fits @ terms)
            step = _newton_step(fits, observed - (problems * risks) @ terms.T, curvature, penalty)
            fits = fits + step
            if ((step @ curvature) * step).sum(axis=1).max() < 1e-9:
                break
        misfit = -2 * np.log(np.maximum(np.abs(1 - outcome - risks), 1e-5))
        yield penalty, fits[0], (held_out * misfit[1:]).sum(axis=1) / held_out.sum(axis=1)
        losses.append(problems[0] @ misfit[0])
        if len(losses) >= 5 and (losses[-2] - losses[-1] < _LEAST_GAIN * losses[0] or losses[-1] < 0.001 * losses[0]):
            return


def _newton_step(fits: Column, gradients: Column, curvature: Column, penalty: float) -> Column:
    """One Newton step for every fit. The intercept has no penalty, so it is solved for and taken out."""
    count, with_intercept = len(curvature) - 1, curvature[0, 1:] / curvature[0, 0]
    reduced = curvature[1:, 1:] - np.outer(with_intercept, curvature[0, 1:]) + 1e-10 * np.eye(count)
    targets = fits[:, 1:] @ reduced + gradients[:, 1:] - np.outer(gradients[:, 0], with_intercept)
    slopes, solved = _by_signs(np.sign(fits[:, 1:]), reduced, targets, penalty)
    for place in np.flatnonzero(~solved):
        slopes[place] = _by_descent(fits[place, 1:].copy(), reduced, targets[place], penalty)
    change = slopes - fits[:, 1:]
    return np.column_stack([gradients[:, 0] / curvature[0, 0] - change @ with_intercept, change])


def _by_signs(signs: Column, curvature: Column, targets: Column, penalty: float) -> tuple[Column, NDArray[np.bool_]]:
    """The slopes, and which fits are solved. Given their signs, which seldom change, the equations are linear."""
    for _ in range(_GUESSES):
        used = signs != 0
        equations = np.where(used[:, :, None] & used[:, None], curvature, np.eye(len(curvature)))
        slopes = np.linalg.solve(equations, (used * targets - penalty * signs)[..., None])[..., 0]
        pull = targets - slopes @ curvature
        # The first penalty equals the strongest pull, and rounding must not let that one in.
        entering = np.abs(pull) > penalty * (1 + 1e-9)
        needed = np.where(used, signs * (np.sign(slopes) == signs), np.sign(pull) * entering)
        if (solved := (needed == signs).all(axis=1)).all():
            break
        signs = needed
    return slopes, solved


def _by_descent(start: Column, curvature: Column, target: Column, penalty: float) -> Column:
    root = np.linalg.cholesky(curvature)
    options = {"alphas": [penalty / len(start)], "precompute": curvature, "tol": 1e-9, "check_input": False}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, path, _ = lasso_path(root.T, np.linalg.solve(root, target), Xy=target, coef_init=start, **options)
    return np.asarray(path[:, 0])
