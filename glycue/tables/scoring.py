"""A model's result for each row, or the reason that there is none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from glycue.errors import InputError
from glycue.files import FileKind, check_target
from glycue.models.model import Model, encode
from glycue.models.population import Population
from glycue.models.protocol import Column, Details
from glycue.models.registry import ModelSource, load_model
from glycue.predictors.catalogue import DERIVATIONS, FLAGS, PREDICTORS
from glycue.tables.columns import Reading
from glycue.tables.diagnosis_lists import listed_with_diabetes
from glycue.tables.formats import TableSource, format_of, has_columns, read_table, write_table
from glycue.tables.headings import squash
from glycue.tables.layout import Matches
from glycue.tables.matching import ColumnReport, check_columns, column_report
from glycue.tables.predictors import Assumptions, TablePredictors
from glycue.tables.problems import (
    ColumnsError,
    Fault,
    Problems,
    Remedy,
    RowNote,
    TableError,
    any_of,
    listed,
    merged,
    where,
)
from glycue.tables.synonyms import PREGNANT
from glycue.tables.table import ArrowColumn, Table

_ROWS_AT_ONCE = 50_000
_NO_VALUE = (RowNote.BOUND, RowNote.VAGUE)


@dataclass(frozen=True)
class Scores:
    """A model's results for a table, and what to know of them."""

    model: Model
    results: Column
    details: Details
    problems: Problems
    """Why a row has no result."""
    remarks: Problems
    """What a result was reached without, and any test in the diabetic range."""
    absent: list[str]
    """Inputs that some rows need, and that have no column."""
    columns: ColumnReport


def score_rows(
    predictors: TablePredictors, model: Model, *, everyone: bool = False, without: Collection[str] = ()
) -> Scores:
    """Each row's result. `everyone` scores those outside the population too; `without` hides inputs from the model."""
    table, inputs = predictors.table, model.estimator.inputs
    if strangers := set(without) - PREDICTORS.keys():
        raise InputError(f"Cannot do without {min(strangers)}: it is not a predictor.")
    hidden = Reading(np.full(len(table), np.nan), {})
    shown = [name for name in inputs if name not in without]
    checks = _exclusions(model.population) + ([] if everyone else _limits(model.population))
    needed = model.estimator.required if any(map(predictors.has, inputs)) else inputs
    lacking = [name for name in needed if not predictors.has(name)]
    is_sure = lacking and (needed is inputs or not model.is_comparator)
    check_columns(predictors, shown, checks, [lacks_columns(table, model.id, lacking, without)] if is_sure else [])
    readings = {name: hidden if name in without else predictors[name] for name in inputs}
    columns = {name: reading.values for name, reading in readings.items()}
    starts = range(0, len(table), _ROWS_AT_ONCE)
    batches = [{name: x[start : start + _ROWS_AT_ONCE] for name, x in columns.items()} for start in starts]
    results, parts = np.concatenate(list(map(model.results, batches))), list(map(model.details, batches))
    details = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    waiting = model.waits_on(columns)
    absent = [name for name, rows in waiting.items() if rows.any() and (name in without or not predictors.has(name))]
    if absent and np.isnan(results).all():
        raise ColumnsError([lacks_columns(table, model.id, absent, without)], column_report(predictors, shown))
    for name in readings.keys() - waiting.keys():
        # As in a chart, a bound such as an eGFR of ">60", or "non-smoker", is no value, and no fault either.
        values, faults = readings[name]
        readings[name] = Reading(values, {why: rows for why, rows in faults.items() if why.kind not in _NO_VALUE})
    unknown = [
        where({RowNote.UNKNOWN(name=part): rows}, waiting[name])
        for name in waiting
        for part, rows in ({name: hidden.empty} if name in without else predictors.empty_cells(name)).items()
    ]
    problems = merged(
        misaligned(table),
        (excluded if everyone else outside)(predictors, model.population, f"{model.id} does not cover"),
        # A bad cell costs nothing where a comparator's result does not wait on it.
        *(where(reading.problems, waiting.get(name, np.True_)) for name, reading in readings.items()),
        *unknown,
    )
    problems |= where({RowNote.NOTHING_KNOWN(): model.knows_nothing(columns)}, ~any_of(problems, len(table)))
    results[any_of(problems, len(table))] = np.nan
    remarks = {RowNote.WITHOUT(name=name): np.isnan(columns[name]) for name in inputs if name not in waiting}
    remarks |= {
        RowNote.ASSUMED(name=name): rows
        for name, rows in predictors.assumed_for(name for name in inputs if name not in without).items()
    }
    diabetic = {why: rows for why, rows in predictors.in_diabetic_range().items() if why not in problems}
    remarks = diabetic | where(remarks, ~np.isnan(results))
    return Scores(model, results, details, problems, remarks, absent, column_report(predictors, shown))


def lacks_columns(table: Table, user: str, names: Sequence[str], hidden: Collection[str] = ()) -> TableError:
    if withheld := [name for name in names if name in hidden]:
        return TableError(f"{user} cannot do without {listed(withheld)}.")
    fault = Fault.NO_COLUMN(user=user, names=listed(list(map(_or_its_parts, names))), table=table.name)
    flags = [name for name in names if name in FLAGS]
    return TableError(fault, Remedy.ASSUME_ABSENT(name=flags[0]) if flags else Remedy.NAME_COLUMN(name=names[0]))


def _or_its_parts(name: str) -> str:
    """The name, and the predictors that would do instead."""
    parts = DERIVATIONS[name].parts if name in DERIVATIONS else ()
    return f"{name} (or {listed(parts)})" if parts and PREDICTORS.keys() >= set(parts) else name


def misaligned(table: Table) -> Problems:
    if not table.overlong:
        return {}
    return {RowNote.MISALIGNED(): np.isin(np.arange(len(table)), table.overlong)}


def _exclusions(population: Population) -> list[str]:
    return [PREGNANT] if population.with_diabetes or "diabetes" in population.among else ["diabetes", PREGNANT]


def _limits(population: Population) -> list[str]:
    return ["age", *population.excludes, *population.among, *population.below]


def excluded(predictors: TablePredictors, population: Population, verdict: str) -> Problems:
    """The rows for which a risk has no meaning, even with `everyone`: diagnosed diabetes, and pregnancy."""
    found: Problems = {}
    for name in _exclusions(population):
        values, problems = predictors[name]
        rows = (values == 1) | (name == "diabetes" and listed_with_diabetes(predictors.layout))
        whom = "pregnancy" if name == PREGNANT else FLAGS[name].label
        found |= {RowNote.OUTSIDE(verdict=verdict, whom=whom): rows} | problems
    return where(found, np.True_)


def outside(predictors: TablePredictors, population: Population, verdict: str) -> Problems:
    """The rows outside a population. As in the hook, an exclusion must be known; a bad cell leaves it in doubt."""
    for name, value in population.among.items():
        if not predictors.has(name):
            raise TableError(
                f"The model is for {population.only()}, and {predictors.table.name} has no column {name}.",
                Remedy.ASSUME(name=name, value=PREDICTORS[name].show(value)),
            )
    readings = {name: predictors[name] for name in _limits(population)}
    found = {FLAGS[name].label: readings[name].values == 1 for name in population.excludes}
    found["this age"] = population.excludes_age(readings["age"].values)
    for name, limit in population.below.items():
        found[population.beyond(name)] = readings[name].values >= limit
    others = [readings[name].values != encode(name, value) for name, value in population.among.items()]
    notes = {RowNote.OUTSIDE(verdict=verdict, whom=whom): rows for whom, rows in found.items()}
    notes[RowNote.NOT_AMONG(verdict=verdict, whom=population.only())] = np.any(others, axis=0)
    bad = (reading.problems for reading in readings.values())
    return merged(excluded(predictors, population, verdict), where(notes, np.True_), *bad)


def with_scores(table: Table, scores: Scores) -> Table:
    """The table with the results added. A column that has one of the new names is kept, as `input_note` and so on."""
    given, unscored = {scores.model.gives: scores.results} | scores.details, np.isnan(scores.results)
    added = {
        **{name: pa.array(x, pa.string() if x.dtype == object else None, unscored) for name, x in given.items()},
        "note": _notes(scores.problems | scores.remarks, len(table)),
    }
    header = table.header
    for place, heading in enumerate(header):
        while squash(heading) in map(squash, added) or (heading != header[place] and heading in header):
            heading = f"input_{heading}"
        header[place] = heading
    data = table.data if header == table.header else table.data.rename_columns(header)
    for name, column in added.items():
        data = data.append_column(name, column)
    return replace(table, data=data)


def _notes(notes: Problems, count: int) -> ArrowColumn:
    """The column `note`. Each combination of notes is worded once."""
    marks = np.packbits([*notes.values(), np.zeros(count, bool)], axis=0).T.copy()
    _, examples, kinds = np.unique(marks.view(f"V{marks.shape[1]}").ravel(), return_index=True, return_inverse=True)
    texts = []
    for row in examples:
        own = [note for note, rows in notes.items() if rows[row]]
        others = [note for note in own if note.kind is not RowNote.WITHOUT]
        gaps = ", ".join(note.fields["name"] for note in own if note.kind is RowNote.WITHOUT)
        texts.append("; ".join(map(str, [*others, RowNote.WITHOUT(name=gaps)] if gaps else others)))
    return pa.DictionaryArray.from_arrays(kinds.astype(np.int32), texts)


_SCORED = FileKind("a table from glycue score", has_columns("risk|score", "note"))


def score_table(
    source: TableSource,
    model: ModelSource,
    out: str | PathLike[str] | None,
    sheet: str | None,
    assume: Assumptions | None,
    everyone: bool,
    without: Collection[str],
    columns: Matches | None = None,
) -> tuple[Table, TablePredictors, Scores]:
    loaded = load_model(model)
    if out:
        format_of(Path(out))
        check_target(Path(out), _SCORED, Path(source) if isinstance(source, str | PathLike) else None)
    predictors = TablePredictors(read_table(source, sheet), assume, columns=columns)
    scores = score_rows(predictors, loaded, everyone=everyone, without=without)
    scored = with_scores(predictors.table, scores)
    if out:
        write_table(scored, Path(out), _SCORED)
    return scored, predictors, scores
