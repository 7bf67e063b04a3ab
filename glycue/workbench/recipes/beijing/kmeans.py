"""K-means, with k chosen by R2 and the cubic clustering criterion."""

import numpy as np
from sklearn.cluster import KMeans

from glycue.models.protocol import Column
from glycue.workbench.sections import Section

_COUNTS = range(2, 8)
_CLEAR = 10
_FEWEST = 20
"""Cases, and others, that a cluster needs for a model of its own."""


def cubic_clustering_criterion(points: Column, clusters: int, r_squared: float) -> float:
    """Sarle's (1983): how far R2 is above that of a uniform box. As in SAS's FASTCLUS, the box follows the axes."""
    people, sides = len(points), np.sort(points.std(axis=0))[::-1]
    for dimensions in range(min(len(sides), clusters - 1), 0, -1):
        cubes = sides / (sides[:dimensions].prod() / clusters) ** (1 / dimensions)
        if cubes[dimensions - 1] >= 1:
            break
    within = np.where(np.arange(len(sides)) < dimensions, 1, cubes**2) / (people + cubes)
    expected = 1 - within.sum() / (cubes**2).sum() * (people - clusters) ** 2 / people * (1 + 4 / people)
    gain = np.log((1 - expected) / max(1 - r_squared, 1e-12))
    return float(gain * np.sqrt(people * dimensions / 2) / (0.001 + expected) ** 1.2)


def choose_centres(points: Column, outcome: Column, rng: np.random.Generator) -> tuple[Column, Section]:
    """Largest cluster first. Where no k gives clusters that can all be modelled, there is one."""
    total = points.var(axis=0).sum() * len(points)
    fits = {
        k: KMeans(k, n_init=5, random_state=int(rng.integers(2**31))).fit(points) for k in (1, *_COUNTS, _COUNTS.stop)
    }
    r_squared = {k: 1 - float(fit.inertia_) / total for k, fit in fits.items()}
    gain = {k: max(r_squared[k] - r_squared[k - 1], 1e-9) for k in fits if k > 1}
    ccc = {k: cubic_clustering_criterion(points, k, r_squared[k]) for k in _COUNTS}
    usable = [
        k
        for k in _COUNTS
        if min(np.bincount(fits[k].labels_, side, k).min() for side in (outcome, 1 - outcome)) >= _FEWEST
    ]
    clear = [k for k in usable if ccc[k] >= _CLEAR]
    chosen = max(clear, key=lambda k: gain[k] / gain[k + 1]) if clear else max(usable, key=ccc.__getitem__, default=1)
    rows = [
        {"k": k, "R²": float(r_squared[k]), "Gain": float(gain[k]), "CCC": ccc[k], "Enough cases": k in usable}
        | {"Chosen": k == chosen}
        for k in _COUNTS
    ]
    text = (
        f"Among those with a cubic clustering criterion (CCC) of {_CLEAR} or more, k is the one whose gain in R² is "
        "the largest multiple of the next gain. Failing that, it has the highest CCC. "
        f"Each cluster needs {_FEWEST} cases."
    )
    order = np.argsort(-np.bincount(fits[chosen].labels_), kind="stable")
    return fits[chosen].cluster_centers_[order], Section("The number of clusters", text, rows, {"CCC": ".1f"})
