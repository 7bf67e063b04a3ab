"""A table's predictors, from their own columns or from their parts, by the derivations that charts use."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import cache, partial
from math import isnan, nan

import numpy as np

from glycue.errors import InputError
from glycue.models.protocol import Column
from glycue.predictors.catalogue import CHOICES, DERIVATIONS, MEASURES, PARTS, PREDICTORS, Choice, Value
from glycue.predictors.formulas import PARTS_OF_WHOLES, Reads
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.tables import cells, dates
from glycue.tables.answers import BadCellError
from glycue.tables.columns import Reading
from glycue.tables.headings import recognise
from glycue.tables.layout import Layout, Matches
from glycue.tables.problems import Problems, RowNote, Rows, TableError, any_of, listed, merged, where
from glycue.tables.synonyms import BIRTH_DATE, BLOOD_PRESSURE, VISIT_DATE
from glycue.tables.table import Table

GIVEN_BY = {"sbp": BLOOD_PRESSURE, "dbp": BLOOD_PRESSURE, "age": BIRTH_DATE}
"""The column that stands in for a predictor's own."""
Assumptions = Mapping[str, Value]
"""By predictor, the value to take where the table has none."""


class TablePredictors:
    """A table's columns by predictor. Each is read only when asked for, so an unused one cannot be in the way."""

    def __init__(
        self,
        table: Table,
        assume: Assumptions | None = None,
        other_uses: Collection[int] = (),
        columns: Matches | None = None,
    ) -> None:
        self.table = table
        self.layout = Layout(table, other_uses, columns)
        self._assumptions = dict(_assumption(name, value) for name, value in (assume or {}).items())
        self._recorded = cache(self._without_assumptions)
        self._filled = cache(self._with_assumptions)

    def has(self, name: str) -> bool:
        return name in self.layout or self._stands_in(name) or self.assumes(name) or self._can_derive(name)

    def assumes(self, name: str) -> bool:
        return name in self._assumptions

    def __getitem__(self, name: str) -> Reading:
        return self._filled(name)[0]

    def assumed_for(self, names: Iterable[str]) -> dict[str, Rows]:
        """By assumption, the rows in which it filled one of these predictors."""
        return merged(*(self._filled(name)[1] for name in names))

    def empty_cells(self, name: str) -> dict[str, Rows]:
        """The rows in which it is simply unknown; under the names of its parts, if it has no column of its own."""
        empty = self[name].empty
        if name in self.layout or name not in MEASURES or not self._can_derive(name):
            return {name: empty}
        return {part: empty & np.isnan(self[part].values) for part in DERIVATIONS[name].parts}

    def ranges(self, assay: str) -> Column:
        """The range of a test of blood sugar in each row: 0 is normal, 1 prediabetic and 2 diabetic."""
        if assay not in self.layout:
            return np.full(len(self.table), nan)
        column, unit = self.layout.column(assay)
        return column.ranges(assay, unit)

    def in_diabetic_range(self, assays: Iterable[str] = ASSAYS) -> Problems:
        """By test, the rows with a result in the diabetic range. A column that cannot be read is not in the way."""
        found: Problems = {}
        for assay in (assay for assay in assays if assay in self.layout):
            read = dict(self.layout.read)
            with suppress(TableError):
                found[RowNote.DIABETIC_RANGE(name=assay)] = self._ranges_in_any_unit(assay) == Range.DIABETIC.value
                read = self.layout.read
            self.layout.read = read
        return where(found, np.True_)

    def _ranges_in_any_unit(self, assay: str) -> Column:
        """As `ranges`, but an HbA1c that cannot be in % is in mmol/mol, as in a chart."""
        try:
            return self.ranges(assay)
        except TableError:
            column, unit = self.layout.column(assay)
            if unit or assay != "hba1c":
                raise
            return column.ranges(assay, "mmol/mol")

    def _stands_in(self, name: str) -> bool:
        return GIVEN_BY.get(name, "") in self.layout

    def _can_derive(self, name: str) -> bool:
        derivation = DERIVATIONS.get(name)
        return bool(derivation and (any if derivation.any_part_will_do else all)(map(self.has, derivation.parts)))

    def _with_assumptions(self, name: str) -> tuple[Reading, dict[str, Rows]]:
        """The reading with its empty cells filled by assumptions, and the rows that each filled. Bad cells stay bad."""
        reading = self._recorded(name)
        empty = reading.empty
        if name in self._assumptions:
            return Reading(np.where(empty, self._assumptions[name], reading.values), reading.problems), {name: empty}
        if not (self._can_derive(name) and self._assumptions.keys() & DERIVATIONS[name].parts):
            return reading, {}
        values, problems = self._derived(name, self.__getitem__)
        filled = Reading(np.where(empty, values, reading.values), merged(reading.problems, where(problems, empty)))
        return filled, where(self.assumed_for(DERIVATIONS[name].parts), empty & ~np.isnan(values))

    def _without_assumptions(self, name: str) -> Reading:
        reading = self._best(name) if self._can_derive(name) else self._reported(name)
        for part, whole in PARTS_OF_WHOLES:
            if part == name:
                reading = reading.without(
                    reading.values >= self._recorded(whole).values, RowNote.NOT_BELOW(name=part, whole=whole)
                )
        return reading

    def _best(self, name: str) -> Reading:
        sources = [partial(self._reported, name), partial(self._derived, name, self._recorded)]
        first, second = reversed(sources) if DERIVATIONS[name].wins else sources
        reading = first()
        # Another measurement can stand in for a bad one, but not for a choice: a bad ethnicity may be Hispanic.
        if not (gaps := reading.empty if name in CHOICES else np.isnan(reading.values)).any():
            return reading
        other = second()
        values = np.where(gaps, other.values, reading.values)
        return Reading(values, where(merged(reading.problems, other.problems), np.isnan(values)))

    def _reported(self, name: str) -> Reading:
        if name not in self.layout and self._stands_in(name):
            return self._ages() if name == "age" else self.layout.column(BLOOD_PRESSURE)[0].pressures(MEASURES[name])
        if name not in self.layout:
            return Reading(np.full(len(self.table), nan), {})
        column, unit = self.layout.column(name)
        if measure := MEASURES.get(name):
            values, problems = column.amounts(measure, unit)
            return Reading(np.floor(values) if name == "age" else values, problems)
        return column.levels(name) if isinstance(PARTS.get(name), Choice) else column.flags()

    def _ages(self) -> Reading:
        """The ages from the birth dates: on the day of the visit if the table gives one, or else today."""
        today, column = date.today(), self.layout.column(BIRTH_DATE)[0]
        visits = self.layout.column(VISIT_DATE)[0].days(today) if VISIT_DATE in self.layout else []
        days = [np.nan_to_num(visit.values, nan=dates.as_number(today)) for visit in visits] or [
            np.full(1, dates.as_number(today))
        ]
        births = column.days(today)
        ages = np.array([np.floor((day - birth.values) / 10_000) for birth in births for day in days])
        problems = merged(*(each.problems for each in (*births, *visits)))
        reading = Reading(np.where(any_of(problems, len(self.table)), nan, ages[0]), problems)
        unclear = RowNote.BAD_CELL(
            name=column.heading, why="gives two ages, as day or month may be first: use YYYY-MM-DD"
        )
        reading = reading.without(np.ptp(ages, axis=0) > 0, unclear)
        implausible = ~np.isnan(reading.values) & ~MEASURES["age"].is_plausible(reading.values)
        return reading.without(implausible, RowNote.IMPLAUSIBLE(name="age", parts=column.heading))

    def _derived(self, name: str, read: Callable[[str], Reading]) -> Reading:
        derivation = DERIVATIONS[name]
        parts = list(map(read, derivation.parts))
        columns = [
            self.ranges(part) if derivation.reads is Reads.RANGE else read(part).values for part in derivation.parts
        ]
        reading = Reading(derivation.formula(*columns), merged(*(part.problems for part in parts)))
        if derivation.reads is Reads.RANGE:
            why = RowNote.DIABETIC_RANGE(name=derivation.parts[0])
            reading = reading.without(np.isnan(reading.values) & ~np.isnan(np.array(columns)).any(axis=0), why)
        if measure := MEASURES.get(name):
            implausible = ~np.isnan(reading.values) & ~measure.is_plausible(reading.values)
            return reading.without(implausible, RowNote.IMPLAUSIBLE(name=name, parts=listed(derivation.parts)))
        return reading


def _assumption(name: str, value: Value) -> tuple[str, float]:
    predictor, meaning = stated(name, value, "Cannot assume")
    if predictor in ("hba1c", "fasting_glucose"):
        raise InputError(f"Cannot assume {name}: it is a test that makes the diagnosis.")
    return predictor, meaning


def stated(name: str, value: Value, refusal: str) -> tuple[str, float]:
    """A predictor and its value as a user types them, read as a heading and a cell."""
    if not (heading := recognise(name)) or heading.name not in PREDICTORS or not heading.is_understood:
        raise InputError(f"{refusal} {name}: it is not a predictor.")
    try:
        if measure := MEASURES.get(heading.name):
            number = cells.number(str(value), measure=measure)
            meaning = measure.convert(number.value, number.unit or heading.unit)
            meaning = meaning if measure.is_plausible(meaning) and not number.comparator else nan
        else:
            meaning = cells.level(str(value), heading.name) if heading.name in CHOICES else cells.flag(str(value))
    except BadCellError as error:
        raise InputError(f'{refusal} {name}: "{value}" {error}.') from None
    if isnan(meaning):
        unit = f" in {heading.unit or measure.unit}; a unit can follow the number" if measure else ""
        raise InputError(f'{refusal} {name}: "{value}" is not a plausible value{unit}.')
    return heading.name, meaning
