"""People with a known outcome, and the sample of them that an analysis can use."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.models.protocol import Column
from glycue.predictors.glycemia import ASSAYS
from glycue.tables.columns import Reading, TableColumn
from glycue.tables.formats import TableSource, read_table
from glycue.tables.headings import recognise, squash
from glycue.tables.layout import place_of
from glycue.tables.predictors import Assumptions, TablePredictors
from glycue.tables.problems import Problems, Rows, merged
from glycue.tables.scoring import misaligned
from glycue.tables.table import Table
from glycue.workbench.stats.sampling import Index, Sampling

PREDICTS = "undiagnosed prediabetes or diabetes"
FEWEST_CASES = 10
"""And non-cases. Below this, no figure is given."""
_HBA1C = "hba1c"
_OUTCOMES = ("outcome", "diabetes")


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
    weights: Column | None
    strata: Column | None
    clusters: Column | None
    unusable: Problems
    remarks: tuple[str, ...]
    nhanes_cycles: tuple[str, ...] = ()

    def unweighted(self) -> "Dataset":
        """As a simple sample."""
        return replace(self, weights=None, strata=None, clusters=None)

    def extra(self, heading: str) -> NDArray[Any]:
        """A column that is no predictor, as it stands."""
        return np.asarray(self.predictors.table.data[heading].to_numpy())

    def sample(self, *problems: Problems) -> "Sample":
        """Each person left out is counted under the first reason that fits."""
        kept, left_out = np.ones(len(self.outcome), bool), {}
        for why, rows in merged(self.unusable, *problems).items():
            if count := int((kept & rows).sum()):
                left_out[why] = count
                kept &= ~rows
        people = np.flatnonzero(kept)
        if not has_enough(outcome := self.outcome[people]):
            reasons = "".join(f"\n  {count:,} left out: {why}" for why, count in left_out.items())
            raise InputError(
                f"Of the {len(people):,} usable rows of {self.name}, {outcome.sum():,.0f} have the outcome. "
                f"It takes at least {FEWEST_CASES} with it and {FEWEST_CASES} without.{reasons}"
            )
        design = (None if column is None else column[people] for column in (self.weights, self.strata, self.clusters))
        sampling = Sampling.of(len(people), *design)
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

    def extra(self, heading: str) -> NDArray[Any]:
        return self.dataset.extra(heading)[self.rows]


def has_enough(outcome: Column) -> bool:
    return bool(FEWEST_CASES <= outcome.sum() <= len(outcome) - FEWEST_CASES)


def read_dataset(
    table: TableSource,
    *,
    outcome: str | None = None,
    diabetes: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    sheet: str | None = None,
    assume: Assumptions | None = None,
    name: str | None = None,
) -> Dataset:
    """The keywords up to `clusters` name columns. The outcome is by default the column `outcome`, or else HbA1c."""
    read = read_table(table, sheet)
    read = replace(read, name=name or read.name)
    if not outcome and place_of(read, "outcome") is not None:
        outcome = "outcome"
    named = {"outcome": outcome, "diabetes": diabetes, "weights": weights, "strata": strata, "clusters": clusters}
    places = {role: _place(read, heading) for role, heading in named.items() if heading}
    # An outcome that is the HbA1c is read as a test, not as yes and no.
    places = {role: at for role, at in places.items() if role not in _OUTCOMES or not _is_hba1c(read.header[at])}
    columns = {role: TableColumn(read, place) for role, place in places.items()}
    predictors = TablePredictors(read, assume, [places[role] for role in (*_OUTCOMES, "weights") if role in places])
    if "outcome" not in columns and not predictors.has(_HBA1C):
        raise InputError(f"{read.name} has no column outcome or hba1c. Name its yes-or-no outcome with --outcome.")

    reading, outcome_is = _outcome(predictors, columns.get("outcome"), 1)
    remarks: tuple[str, ...] = ()
    try:
        (diabetic, _), diabetes_is = _outcome(predictors, columns.get("diabetes"), 2)
    except InputError as error:
        if diabetes:
            raise
        diabetic, diabetes_is, remarks = reading.values * np.nan, "", (f"Diabetes alone is not judged. {error}",)
    readings: dict[str, Reading] = {
        "outcome": reading,
        **{role: Reading(columns[role].labels(), {}) for role in ("strata", "clusters") if role in columns},
        **({"weights": _weights(columns["weights"])} if "weights" in columns else {}),
    }
    values = {role: reading.values for role, reading in readings.items()}
    unknown: dict[str, Rows] = {
        f"{columns[role].heading} is unknown" if role in columns else "no usable HbA1c": np.isnan(column)
        for role, column in values.items()
    }
    return Dataset(
        name=read.name,
        predictors=predictors,
        outcome=values["outcome"],
        outcome_is=outcome_is,
        predicts=_predicts(columns.get("outcome")),
        diabetes=diabetic,
        diabetes_is=None if np.isnan(diabetic).all() else diabetes_is,
        weights=values.get("weights"),
        strata=values.get("strata"),
        clusters=values.get("clusters"),
        unusable=merged(misaligned(read), *(reading.problems for reading in readings.values()), unknown),
        remarks=remarks,
    )


def _outcome(predictors: TablePredictors, column: TableColumn | None, least_range: int) -> tuple[Reading, str]:
    """From its own column, or else from the HbA1c. With what it is."""
    if not column:
        ranges = predictors.ranges(_HBA1C)
        reached = np.where(np.isnan(ranges), np.nan, ranges >= least_range)
        return Reading(reached, {}), f"HbA1c of {ASSAYS[_HBA1C].cut_offs['%'][least_range - 1]}% or more"
    try:
        return column.flags(strict=True), f'column "{column.heading}"'
    except InputError as error:
        raise InputError(f"{error} An outcome is yes, no or empty; a column of HbA1c must be named hba1c.") from None


def _predicts(column: TableColumn | None) -> str | None:
    if not column:
        return PREDICTS
    return None if squash(column.heading) == "outcome" else f'the outcome "{column.heading[:40]}"'


def _place(table: Table, heading: str) -> int:
    if (place := place_of(table, heading)) is not None:
        return place
    if _is_hba1c(heading) and (places := [place for place, text in enumerate(table.header) if _is_hba1c(text)]):
        return places[0]
    raise InputError(f'{table.name} has no column "{heading}".')


def _is_hba1c(heading: str) -> bool:
    return (known := recognise(heading)) is not None and known.name == _HBA1C and known.is_understood


def _weights(column: TableColumn) -> Reading:
    weights = column.numbers()
    return weights.without((weights.values <= 0) | np.isinf(weights.values), f"{column.heading} is not above zero")
