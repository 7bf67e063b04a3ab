"""What became of an upload's columns, and all that is wrong with them, in the words of the page."""

from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np

from glycue.errors import InputError
from glycue.messages import Kind, Message
from glycue.models.model import Model
from glycue.predictors.catalogue import MEASURES, PREDICTORS
from glycue.predictors.units import RATIO
from glycue.screening.assessment import sentence_case
from glycue.tables.headings import FEET, Heading
from glycue.tables.layout import IGNORE
from glycue.tables.matching import ColumnReport, column_report
from glycue.tables.predictors import TablePredictors
from glycue.tables.problems import ColumnsError, Remedy, RowNote, TableError
from glycue.tables.scoring import Scores, score_rows
from glycue.tables.synonyms import BIRTH_DATE, BLOOD_PRESSURE, ETHNICITY, PREGNANT, VISIT_DATE
from glycue.tables.table import Table, as_text
from glycue.web.calculator.form import with_parts
from glycue.web.calculator.uploads import Review, ReviewedColumn

_LONGEST_EXAMPLE, _ROWS_SEARCHED, _MOST_NOTES = 24, 100, 10
_OTHER_INPUTS = (BIRTH_DATE, VISIT_DATE, BLOOD_PRESSURE, ETHNICITY, PREGNANT, "diabetes", "hba1c", "fasting_glucose")
REMEDIES: dict[Kind, str] = {
    Remedy.ASSUME_ABSENT: "To take one as absent in everyone, add a column {name} that holds no.",
    Remedy.ASSUME: "If that holds for everyone, add a column {name} that holds {value}.",
    Remedy.CHOOSE_SHEET: "Keep only one of these: {titles}.",
    Remedy.OTHER_FORMAT: "Save the table as CSV.",
    Remedy.MATCH: 'Say below what it holds, or choose "Do not read".',
    Remedy.IGNORE: 'Mend its cells; or, if it holds something else, choose "Do not read" below.',
    Remedy.CHOOSE_COLUMN: 'Choose "Do not read" below for all but one.',
    Remedy.NAME_UNIT: "Choose its unit below. It may be {choices}.",
    Remedy.NAME_COLUMN: "If a column holds one, say so below.",
    Remedy.SCREEN_FOLDER: "An analyst can score long tables with the command glycue screen.",
}
"""Each remedy in the words of the page, which has none of the command's options."""


def in_words(error: InputError) -> list[str]:
    """Each fault of an error, with its remedy."""
    if isinstance(error, ColumnsError):
        return [text for each in error.errors for text in in_words(each)]
    if isinstance(error, TableError) and error.remedy:
        fault = _labelled(error.fault) if isinstance(error.fault, Message) else error.fault
        return [f"{fault} {REMEDIES[error.remedy.kind].format_map(error.remedy.fields)}"]
    return [str(error)]


def _labelled(message: Message) -> Message:
    """The message with a predictor's label in place of its name."""
    predictor = PREDICTORS.get(message.fields.get("name", ""))
    return Message(message.kind, {**message.fields, "name": predictor.label}) if predictor else message


def reviewed(
    table: Table, model: Model, without: Collection[str], chosen: Mapping[str, str]
) -> tuple[Review, Scores | None]:
    """The review, and the scores if nothing is wrong. `chosen` has the user's matches, as `match.PLACE`."""
    picks = [chosen.get(f"match.{place}", "") for place in range(len(table.header))]
    inputs = [name for name in model.estimator.inputs if name not in without]
    predictors, scores, problems = TablePredictors(table), None, []
    try:
        matches = {heading: pick for heading, pick in zip(table.header, picks, strict=True) if pick}
        predictors = TablePredictors(table, columns=matches)
        scores = score_rows(predictors, model, without=without)
        report, at_fault = scores.columns, set()
    except InputError as error:
        problems, at_fault = in_words(error), _headings_at_fault(error)
        report = (isinstance(error, ColumnsError) and error.columns) or column_report(predictors, inputs)
    columns = [
        _column(predictors, place, pick, report, at_fault)
        for place, pick in enumerate(picks)
        if table.header[place].strip()
    ]
    review = Review(
        name=table.name,
        rows=len(table),
        scored=int(np.isfinite(scores.results).sum()) if scores else 0,
        notes=_commonest_notes(scores) if scores else {},
        problems=problems,
        missing=list(map(_label, report.missing)),
        columns=columns,
        options=_options(model, without),
    )
    return review, scores


def _headings_at_fault(error: InputError) -> set[str | None]:
    errors = error.errors if isinstance(error, ColumnsError) else []
    return {each.fault.fields.get("heading") for each in errors if isinstance(each.fault, Message)}


def _column(
    predictors: TablePredictors, place: int, pick: str, report: ColumnReport, at_fault: Collection[str | None]
) -> ReviewedColumn:
    layout, heading = predictors.layout, predictors.table.header[place].strip()
    cells = as_text(predictors.table.data.column(place).slice(0, _ROWS_SEARCHED)).to_pylist()
    example = next(filter(str.strip, cells), "")
    doubt = next((_label(match.name) for match in report.doubts if match.heading == heading), "")
    known = layout.read.get(place) or layout.headings.get(place)
    return ReviewedColumn(
        place=place,
        heading=heading,
        example=example[:_LONGEST_EXAMPLE] + "…" * (len(example) > _LONGEST_EXAMPLE),
        holds=_described(known) if known else "",
        is_read=place in layout.read,
        is_faulty=heading in at_fault,
        looks_like=doubt,
        chosen=pick,
    )


def _commonest_notes(scores: Scores) -> dict[str, int]:
    """How many rows have each reason for no result, or a result in the diabetic range."""
    notes = scores.problems | {why: rows for why, rows in scores.remarks.items() if why.kind is RowNote.DIABETIC_RANGE}
    counts = sorted(((str(_labelled(why)), int(rows.sum())) for why, rows in notes.items()), key=lambda each: -each[1])
    return dict(islice(counts, _MOST_NOTES))


def _options(model: Model, without: Collection[str]) -> dict[str, str]:
    """What a column can be matched to for this model, with its label: each input in each of its units."""
    population = model.population
    names = {*model.estimator.inputs, "age", *population.excludes, *population.among, *population.below}
    headings = [Heading("height", FEET)] if "height" in (names := with_parts(names)) else []
    for name in (names | set(_OTHER_INPUTS)) - set(without):
        measure = MEASURES.get(name)
        units = (measure.unit, *measure.other_units) if measure and measure.other_units else (None,)
        headings += [Heading(name, unit) for unit in units]
    options = {f"{each.name} ({each.unit})" if each.unit else each.name: _described(each) for each in headings}
    return {IGNORE: "Do not read"} | dict(sorted(options.items(), key=lambda option: option[1].casefold()))


def _described(heading: Heading) -> str:
    """An input with the unit in which it is read, even where the heading names none."""
    measure = MEASURES.get(heading.name)
    unit = heading.unit or (measure.unit if measure and measure.unit != RATIO else None)
    return sentence_case(_label(heading.name)) + (f" ({unit})" if unit else "")


def _label(name: str) -> str:
    return PREDICTORS[name].label if name in PREDICTORS else name.replace("_", " ")
