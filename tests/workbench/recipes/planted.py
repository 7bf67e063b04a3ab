"""People whose truth a test chooses."""

import numpy as np

from glycue.models.protocol import expit
from glycue.workbench.recipes.recipe import People


def planted(log_odds, rng, **columns):
    columns = {name: np.asarray(x, float) for name, x in columns.items()}
    return People(columns, tuple(columns), (rng.random(len(log_odds)) < expit(log_odds)).astype(float))


def noise(rng, count, *names):
    return {name: rng.normal(100, 10, count).round() for name in names}
