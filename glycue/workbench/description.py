"""Who an analysis was run on. Every result starts with this."""

from collections.abc import Iterable
from importlib import metadata

import numpy as np
from msgspec import Struct, field

from glycue.predictors.catalogue import CHOICES, FLAGS
from glycue.workbench.data.dataset import Sample


class Description(Struct):
    name: str
    outcome: str
    diabetes: str | None
    columns_recognised: list[str]
    rows: int
    left_out: dict[str, int]
    people: int
    cases: int
    prevalence: float
    weighted: bool
    clusters: int | None
    assumed: dict[str, int]
    """For how many people."""
    seed: int
    repeats: int
    glycue: str = field(default_factory=lambda: metadata.version("glycue"))


def describe(sample: Sample, inputs: Iterable[str], seed: int, repeats: int) -> Description:
    dataset, sampling = sample.dataset, sample.sampling
    assumed = {}
    for name, rows in dataset.predictors.assumed_for(inputs).items():
        if (used := rows[sample.rows]).any():
            assumed[f"{name} = {_show(name, sample[name][used][0])}"] = int(used.sum())
    return Description(
        name=dataset.name,
        outcome=dataset.outcome_is,
        diabetes=dataset.diabetes_is,
        columns_recognised=dataset.predictors.layout.recognised,
        rows=len(dataset.outcome),
        left_out=sample.left_out,
        people=len(sample.rows),
        cases=int(sample.outcome.sum()),
        prevalence=float(np.average(sample.outcome, weights=sampling.weights)),
        weighted=sampling.is_weighted,
        clusters=len(sampling.stratum) if sampling.is_clustered else None,
        assumed=assumed,
        seed=seed,
        repeats=repeats,
    )


def _show(name: str, value: float) -> str:
    if name in CHOICES:
        return CHOICES[name].levels[int(value)]
    return FLAGS[name].show(value) if name in FLAGS else f"{value:g}"
