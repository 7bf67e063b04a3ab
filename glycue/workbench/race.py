"""A model with and without race, on the same people, for a site that must decide on `use_race`."""

from collections.abc import Collection, Sequence

import numpy as np

from glycue.models.model import Model
from glycue.tables.problems import Rows
from glycue.tables.scoring import score_rows
from glycue.workbench.data.dataset import Sample
from glycue.workbench.results import Group, RaceComparison
from glycue.workbench.stats.discrimination import delong, placements
from glycue.workbench.stats.measures import Subject

_COMPARED = ("c", "observed_over_expected", "tested", "sensitivity")


def compare_race(
    sample: Sample, model: Model, groups: Sequence[tuple[Group, Rows]], *, everyone: bool, without: Collection[str]
) -> list[RaceComparison]:
    """The figures for everyone and each race. There are none unless race is known, and the model can take it or not."""
    inputs = model.estimator
    judged = [(group, rows) for group, rows in groups if group.outcome == "outcome" and group.by in ("all", "race")]
    is_optional = "race" in inputs.inputs and "race" not in (*inputs.required, *model.population.among)
    if not (is_optional and model.gives == "risk" and len(judged) > 1):
        return []
    with_race, no_race = (
        score_rows(sample.dataset.predictors, model, everyone=everyone, without=hidden).results[sample.rows]
        for hidden in ({*without} - {"race"}, {*without, "race"})
    )
    # As in a chart, a race that cannot be read is unknown.
    with_race = np.where(np.isnan(with_race), no_race, with_race)
    found = []
    for group, members in judged:
        rows = np.flatnonzero(members)
        outcome, sampling = sample.outcome[rows], sample.sampling.within(rows)
        both = [
            Subject(rows, x[rows], outcome, sampling.weights, model.threshold, True, True) for x in (with_race, no_race)
        ]
        first, second = ({name: float(own.measures[name]) for name in _COMPARED} for own in both)
        gain = np.subtract(*(placements(*own.tallied, outcome) for own in both))
        found.append(RaceComparison(group.level, first, second, delong(gain, outcome, sampling)))
    return found
