"""A table, and the names of its special columns, as a data set."""

from dataclasses import replace
from typing import get_args

import numpy as np

from glycue.errors import InputError
from glycue.models.model import Disease
from glycue.models.protocol import Column
from glycue.predictors.glycemia import ASSAYS
from glycue.tables.columns import Reading, TableColumn, place_of
from glycue.tables.formats import TableSource, read_table
from glycue.tables.headings import recognise, squash
from glycue.tables.layout import Matches
from glycue.tables.matching import check_columns
from glycue.tables.predictors import Assumptions, TablePredictors
from glycue.tables.problems import RowNote, merged
from glycue.tables.scoring import misaligned
from glycue.tables.table import Table
from glycue.workbench.data.dataset import FEWEST_CASES, PREDICTS, Dataset, LeftOut, in_years

_HBA1C = "hba1c"
_PATIENT = "patient"
_OUTCOMES = ("outcome", "diabetes")
_LONGEST_FOLLOW_UP = 60


def read_dataset(
    table: TableSource,
    *,
    outcome: str | None = None,
    diabetes: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    sites: str | None = None,
    follow_up: str | None = None,
    horizon: float | None = None,
    sheet: str | None = None,
    assume: Assumptions | None = None,
    columns: Matches | None = None,
    name: str | None = None,
) -> Dataset:
    """A table as a data set. The keywords up to `follow_up` name columns.

    The outcome is by default the column `outcome`, or else HbA1c.
    """
    if horizon is not None and not (follow_up and 0 < horizon <= _LONGEST_FOLLOW_UP):
        raise InputError("--horizon is a number of years, and needs the column of years that --follow-up names.")
    read = read_table(table, sheet)
    read = replace(read, name=name or read.name)
    is_chosen = bool(outcome and not diabetes)
    if not outcome and place_of(read, "outcome") is not None:
        outcome = "outcome"
    named = {"outcome": outcome, "diabetes": diabetes, "weights": weights, "strata": strata, "clusters": clusters}
    named |= {"sites": sites, "follow_up": follow_up}
    places = {role: _place(read, heading) for role, heading in named.items() if heading}
    # An outcome that is the HbA1c is read as a test, not as yes and no.
    places = {role: at for role, at in places.items() if role not in _OUTCOMES or not _is_hba1c(read.header[at])}
    # A site or a stratum can be an input too, such as race.
    other_uses = [
        at for role, at in places.items() if role in (*_OUTCOMES, "weights") or not recognise(read.header[at])
    ]
    if not clusters and _PATIENT in read.header:
        other_uses.append(read.header.index(_PATIENT))
    predictors = TablePredictors(read, assume, other_uses, columns)
    special = {role: TableColumn(read, place) for role, place in places.items()}
    if follow_up and "outcome" not in special:
        raise InputError("With --follow-up, name the yes-or-no column of new cases with --outcome.")
    if "outcome" not in special and not predictors.has(_HBA1C):
        check_columns(predictors, [_HBA1C])
        raise InputError(f"{read.name} has no column outcome or hba1c. Name its yes-or-no outcome with --outcome.")

    reading, outcome_is = _outcome(predictors, special.get("outcome"), 1)
    remarks: tuple[str, ...] = ()
    try:
        (diabetic, _), diabetes_is = _outcome(predictors, special.get("diabetes"), 2)
    except InputError as error:
        if diabetes:
            raise
        diabetic, diabetes_is, remarks = reading.values * np.nan, "", (f"Diabetes alone is not judged. {error}",)
    labelled = {role: special[role].labels() for role in ("strata", "clusters", "sites") if role in special}
    readings: dict[str, Reading] = {
        "outcome": reading,
        **{role: Reading(numbers, {}) for role, (numbers, _) in labelled.items()},
        **({"follow_up": _follow_up(special["follow_up"])} if follow_up else {}),
        **({"weights": _weights(special["weights"])} if "weights" in special else {}),
    }
    values = {role: reading.values for role, reading in readings.items()}
    unknown = {
        RowNote.UNKNOWN(name=special[role].heading) if role in special else LeftOut.NO_HBA1C(): np.isnan(column)
        for role, column in values.items()
    }
    when = f" within {in_years(horizon)}" if horizon else " during follow-up" * bool(follow_up)
    if follow_up:
        diabetic = diabetic * np.nan
    if not clusters and (patients := _repeated_patients(read)) is not None:
        values["clusters"] = patients
        remarks += ("Some patients have several rows. Each row counts as a person, and the intervals allow for that.",)
    tells_diabetes = not np.isnan(diabetic).all()
    return Dataset(
        name=read.name,
        predictors=predictors,
        outcome=values["outcome"],
        outcome_is=outcome_is + when,
        predicts=_predicts(special.get("outcome"), when),
        diabetes=diabetic,
        diabetes_is=diabetes_is if tells_diabetes else None,
        # A yes-or-no column that the user chose, or the only one there is, stands for any model's outcome.
        counts_prediabetes="outcome" not in special or (tells_diabetes and not is_chosen),
        weights=values.get("weights"),
        strata=values.get("strata"),
        clusters=values.get("clusters"),
        unusable=merged(misaligned(read), *(reading.problems for reading in readings.values()), unknown),
        remarks=remarks,
        disease=_disease(special.get("outcome")),
        years=values.get("follow_up"),
        horizon=horizon,
        sites=values.get("sites"),
        site_names=labelled["sites"][1] if sites else (),
        sources=(read.name,),
    )


def _repeated_patients(table: Table) -> Column | None:
    """A number for each row's `patient`, if some have several rows. Those must stay together in folds and resamples."""
    if _PATIENT not in table.header:
        return None
    numbers, names = TableColumn(table, table.header.index(_PATIENT)).labels()
    unnamed = np.isnan(numbers)
    patients = np.where(unnamed, len(names) + unnamed.cumsum(), numbers)
    return patients if 2 * FEWEST_CASES <= len(names) < (~unnamed).sum() else None


def _outcome(predictors: TablePredictors, column: TableColumn | None, least_range: int) -> tuple[Reading, str]:
    """An outcome, from its own column or else from the HbA1c, and what it is."""
    if not column:
        ranges = predictors.ranges(_HBA1C)
        reached = np.where(np.isnan(ranges), np.nan, ranges >= least_range)
        return Reading(reached, {}), f"HbA1c of {ASSAYS[_HBA1C].cut_offs['%'][least_range - 1]}% or more"
    try:
        return column.flags(strict=True), f'column "{column.heading}"'
    except InputError as error:
        raise InputError(f"{error} An outcome is yes, no or empty; a column of HbA1c must be named hba1c.") from None


def _disease(column: TableColumn | None) -> Disease | None:
    name = "diabetes" if not column else (heading := recognise(column.heading)) and heading.name
    return name if name in get_args(Disease) else None  # type: ignore[return-value]


def _predicts(column: TableColumn | None, when: str) -> str | None:
    if not column:
        return PREDICTS
    if squash(column.heading) == "outcome":
        return f"the outcome{when}" if when else None
    return (_disease(column) or f'the outcome "{column.heading[: 44 - len(when)]}"') + when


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
    why = RowNote.BAD_CELL(name=column.heading, why="is not above zero")
    return weights.without((weights.values <= 0) | np.isinf(weights.values), why)


def _follow_up(column: TableColumn) -> Reading:
    years = column.numbers()
    if (years.values > _LONGEST_FOLLOW_UP).sum() > (years.values <= _LONGEST_FOLLOW_UP).sum() / 100:
        raise InputError(f'Column "{column.heading}" has values above {_LONGEST_FOLLOW_UP}. Give follow-up in years.')
    why = RowNote.BAD_CELL(name=column.heading, why="is implausible")
    return years.without((years.values < 0) | (years.values > _LONGEST_FOLLOW_UP), why)
