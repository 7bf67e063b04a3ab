"""People with a known outcome, and the sample of them that an analysis can use."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.messages import Kind, Message
from glycue.models.model import Disease, Model
from glycue.models.protocol import Column
from glycue.tables.predictors import TablePredictors
from glycue.tables.problems import Problems, Rows, merged
from glycue.workbench.data.leaks import refuse_copies
from glycue.workbench.stats.follow_up import at_horizon
from glycue.workbench.stats.sampling import Index, Sampling

PREDICTS = "undiagnosed prediabetes or diabetes"
FEWEST_CASES = 10
"""And non-cases. Below this, no figure is given."""


class LeftOut(Kind):
    """Why an analysis leaves a row out, beyond the notes of its table."""

    NO_HBA1C = "no usable HbA1c"
    DIABETES_UNKNOWN = "not known to have diabetes or to be free of it"
    HELD_OUT = "held out for the test"
    NOT_HELD_OUT = "not held out"
    EARLIER_CYCLE = "an earlier cycle"
    NOT_TESTED = "not tested"
    NOT_EARLIER = "the earlier HbA1c is of the outcome's own day"


@dataclass(frozen=True)
class Dataset:
    name: str
    predictors: TablePredictors
    outcome: Column
    outcome_is: str
    predicts: str | None
    """How a card would name the outcome. None for the column `outcome`, which holds the model's own."""
    diabetes: Column
    diabetes_is: str | None
    counts_prediabetes: bool
    """Whether the outcome may do so. A model of diabetes alone is then judged by `diabetes`."""
    weights: Column | None
    strata: Column | None
    clusters: Column | None
    unusable: Problems
    remarks: tuple[str, ...]
    disease: Disease | None
    """What the outcome is about, where its heading says."""
    years: Column | None
    """Of follow-up: to the outcome, or else to the last contact."""
    horizon: float | None
    """With one, the outcome is having it by then."""
    sites: Column | None
    site_names: tuple[str, ...]
    sources: tuple[str, ...]
    """What a model fitted on it records as `fitted_on`: its name, or its cycles of NHANES."""
    nhanes_cycles: tuple[str, ...] = ()

    def unweighted(self) -> Dataset:
        """The same people as a simple sample."""
        return replace(self, weights=None, strata=None, clusters=None)

    def without_sites(self) -> Dataset:
        return replace(self, sites=None)

    def leaving_out(self, why: Message, rows: Rows) -> Dataset:
        return replace(self, unusable=merged(self.unusable, {why: rows}))

    def of_diabetes_alone(self) -> Dataset:
        """The same people, with diabetes as the outcome where that would count prediabetes too."""
        if not self.counts_prediabetes:
            return self
        return replace(
            self.leaving_out(LeftOut.DIABETES_UNKNOWN(), np.isnan(self.diabetes)),
            outcome=self.diabetes,
            outcome_is=self.diabetes_is or "diabetes",
            predicts=None,
            diabetes=self.diabetes * np.nan,
            counts_prediabetes=False,
        )

    def for_models(self, first: Model, *others: Model) -> Dataset:
        """The same people, with the outcome by which the first model is to be judged."""
        refuse_copies(self.predictors, {name for model in (first, *others) for name in model.estimator.inputs})
        if first.diabetes_alone:
            return self.of_diabetes_alone()
        if self.counts_prediabetes and (misjudged := [model.id for model in others if model.diabetes_alone]):
            raise InputError(
                f"{misjudged[0]} is for diabetes alone, and {first.id} is judged by {self.outcome_is}. "
                f"Name {misjudged[0]} first, to judge them all by diabetes."
            )
        return self

    def check_outcome(self, user: str, disease: Disease) -> None:
        """Refuse a model or a method that is for another disease than the outcome's."""
        if self.disease not in (None, disease):
            raise InputError(
                f"{user} is for {disease}, and the outcome of {self.name} is {self.outcome_is}. "
                "Name the right column with --outcome, or the right NHANES cohort with --cohort."
            )

    def check_horizon(self) -> None:
        if self.years is not None and not self.horizon:
            raise InputError("With --follow-up, give the years within which the outcome counts, as --horizon.")

    def extra(self, heading: str) -> NDArray[Any]:
        """A column that is no predictor, as it stands."""
        return np.asarray(self.predictors.table.data[heading].to_numpy())

    def sample(self, *problems: Problems) -> Sample:
        """The rows with none of these problems. Each person left out is counted under the first reason that fits."""
        kept, left_out = np.ones(len(self.outcome), bool), {}
        for why, rows in merged(self.unusable, *problems).items():
            if count := int((kept & rows).sum()):
                left_out[str(why)] = count
                kept &= ~rows
        people = np.flatnonzero(kept)
        return self._sample(
            people, self.outcome[people], None if self.weights is None else self.weights[kept], left_out
        )

    def _sample(self, people: Index, outcome: Column, weights: Column | None, left_out: dict[str, int]) -> Sample:
        if not has_enough(outcome):
            raise InputError(
                f"Of the {len(people):,} usable rows of {self.name}, {outcome.sum():,.0f} have the outcome. "
                f"It takes at least {FEWEST_CASES} with it and {FEWEST_CASES} without.{reasons(left_out)}"
            )
        design = (None if column is None else column[people] for column in (self.strata, self.clusters))
        sampling = Sampling.of(len(people), weights, *design)
        if sampling.kish_size < 2 * FEWEST_CASES:
            raise InputError(f"The weights are so uneven that {self.name} counts as under {2 * FEWEST_CASES} people.")
        return Sample(self, people, outcome, sampling, left_out)


@dataclass(frozen=True)
class Sample:
    dataset: Dataset
    rows: Index
    outcome: Column
    sampling: Sampling
    left_out: dict[str, int]

    def __getitem__(self, predictor: str) -> Column:
        return self.dataset.predictors[predictor].values[self.rows]

    def columns(self, predictors: Iterable[str]) -> dict[str, Column]:
        return {name: self[name] for name in predictors}

    def extra(self, heading: str) -> NDArray[Any]:
        return np.asarray(self.dataset.extra(heading)[self.rows])

    def at_horizon(self, risk: Column) -> tuple[Sample, Rows]:
        """Those whose outcome by the horizon is known, weighted to stand for all; and which of these they are."""
        data = self.dataset
        if data.years is None or not data.horizon:
            return self, np.ones(len(self.rows), bool)
        outcome, weights = at_horizon(self.outcome, data.years[self.rows], data.horizon, risk, self.sampling.weights)
        known, span = weights > 0, in_years(data.horizon)
        if (beyond := int((known & (outcome == 0)).sum())) < FEWEST_CASES:
            raise InputError(f"Only {beyond} people were followed for {span} without the outcome. Shorten --horizon.")
        lost = {f"followed for under {span}; weights let the others stand for them": int((~known).sum())}
        left_out = self.left_out | (lost if not known.all() else {})
        return data._sample(self.rows[known], outcome[known], weights[known], left_out), known


def about_diabetes(sample: Sample) -> list[str]:
    """What a site should know of its rows with diagnosed diabetes, and of those with a glucose in its range."""
    data, remarks = sample.dataset, []
    if data.nhanes_cycles:
        return []
    with suppress(InputError):
        diagnosed = data.predictors["diabetes"].values == 1
        if diagnosed.any() and not diagnosed[sample.rows].any():
            remarks.append(
                "The rows with diagnosed diabetes were left out. If that column holds what the test itself found, "
                'name it with --diabetes in validate, or add --column "HEADING=ignore".'
            )
    # The HbA1c is the outcome, and no input.
    for note, rows in data.predictors.in_diabetic_range(["fasting_glucose", "glucose"]).items():
        if count := int(rows[sample.rows].sum()):
            remarks.append(
                f"In {f'{count:,}' if count >= FEWEST_CASES else f'under {FEWEST_CASES}'} rows, {note}. They were "
                "kept. Such a patient needs a confirming test whatever the risk; remove any who were diagnosed."
            )
    return remarks


def reasons(left_out: dict[str, int]) -> str:
    return "".join(f"\n  {count:,} left out: {why}" for why, count in left_out.items())


def has_enough(outcome: Column) -> bool:
    return bool(FEWEST_CASES <= outcome.sum() <= len(outcome) - FEWEST_CASES)


def in_years(count: float) -> str:
    return f"{count:.3g} year{'s' * (count != 1)}"
