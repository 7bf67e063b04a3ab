"""One column of a table, as numbers.

A bad cell costs its row; a column that is wrong as a whole is refused by name.
"""

from collections.abc import Callable
from datetime import date
from functools import cached_property, partial
from math import nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glycue.errors import InputError
from glycue.messages import Message
from glycue.models.protocol import Column
from glycue.predictors.catalogue import Measure
from glycue.predictors.glycemia import ASSAYS, classify
from glycue.tables import answers, cells, dates
from glycue.tables.header_row import find_header
from glycue.tables.headings import recognise, squash
from glycue.tables.problems import Fault, Problems, Remedy, RowNote, Rows, TableError, any_of, listed
from glycue.tables.table import SURELY_DECIMAL, ArrowColumn, Table, as_text

_FEW = 3
"""Up to this many bad cells say nothing about their column."""
_LEEWAY = 1.25


class Reading(NamedTuple):
    """A value for each row."""

    values: Column
    problems: Problems
    """Why a value is NaN, where its cell is not simply empty."""

    @property
    def empty(self) -> Rows:
        return np.isnan(self.values) & ~any_of(self.problems, len(self.values))

    def without(self, rows: Rows, why: Message) -> Reading:
        return Reading(np.where(rows, nan, self.values), self.problems | {why: rows}) if rows.any() else self


class TableColumn:
    """One column, to be read as numbers, levels or flags. Each distinct text is read once."""

    def __init__(self, table: Table, place: int, name: str | None = None, text: ArrowColumn = None) -> None:
        """The column at `place`, which holds the input `name`. `text` is its cells, where other columns add to them."""
        self.heading, self._name = table.header[place].strip(), name
        self._where = {"heading": self.heading, "table": table.name}
        self._table, self._decimal = table, table.dialect.decimal
        text = as_text(table.data.column(place)) if text is None else text
        encoded = text.combine_chunks().dictionary_encode()
        self._texts, self._index = encoded.dictionary, encoded.indices.to_numpy()

    def levels(self, name: str) -> Reading:
        return self._read(lambda text: cells.level(text, name))

    def flags(self, *, strict: bool = False) -> Reading:
        """Yes as 1 and no as 0. `strict` is for an outcome, where dropping a third answer would bias every figure."""
        texts = [text.strip().removesuffix(".0") for text in self._texts.to_pylist()]
        twos = np.isin(self._index, [place for place, text in enumerate(texts) if text == "2"]).sum()
        if "1" in texts and twos > ("0" in texts) * _FEW:
            raise TableError(Fault.ONE_AND_TWO(**self._where))
        return self._read(partial(cells.flag, name=self._name), strict=strict)

    def pressures(self, measure: Measure) -> Reading:
        """The systolic or the diastolic pressures, from cells such as "152/94"."""
        return self._plausible(self._read(lambda text: cells.pressures(text)[measure.name == "dbp"]), measure)

    def days(self, today: date) -> list[Reading]:
        """The dates, as numbers such as 19690314: once for each order of day and month that the column allows."""

        def meaning(day_first: bool, text: str) -> float:
            return nan if answers.is_unknown(text) else dates.day_number(text, day_first, today)

        return [self._read(partial(meaning, order)) for order in dates.day_first_orders(self._texts.to_pylist())]

    def labels(self) -> tuple[Column, tuple[str, ...]]:
        """A number for each row, and the text that each number stands for."""
        known: dict[str, int] = {}
        read = self._read(lambda text: nan if answers.is_unknown(text) else known.setdefault(text.strip(), len(known)))
        return read.values, tuple(known)

    def numbers(self, measure: Measure | None = None, unit: str | None = None) -> Reading:
        """The numbers as written. A cell with a unit of its own is brought to the column's."""

        def meaning(text: str) -> float:
            if measure and text[:1].isalpha() and recognise(text) not in (None, (measure.name, unit)):
                self._refuse_second_header(text)
            value, own_unit, comparator = cells.number(text, self._thousands_mark, measure, unit)
            if comparator:
                raise cells.BoundError
            return measure.in_unit(measure.convert(value, own_unit), unit) if measure and own_unit else value

        return self._read(meaning, self._plain_numbers())

    def amounts(self, measure: Measure, unit: str | None) -> Reading:
        """The plausible values, in the measure's own unit. `unit` is the one that the heading states."""
        written = self.numbers(measure, unit)
        self._refuse_other_unit(written.values[np.isfinite(written.values)], measure, unit)
        return self._plausible(Reading(measure.convert(written.values, unit), written.problems), measure)

    def _plausible(self, reading: Reading, measure: Measure) -> Reading:
        low, high = measure.plausible
        why = RowNote.OUT_OF_RANGE(name=self.heading, low=low, high=high, unit=measure.unit)
        return reading.without(~np.isnan(reading.values) & ~measure.is_plausible(reading.values), why)

    def ranges(self, assay: str, unit: str | None) -> Column:
        """0, 1 or 2 for a normal, prediabetic or diabetic result. A bound such as ">14" can settle that."""
        measure = ASSAYS[assay].measure
        self.amounts(measure, unit)

        def meaning(text: str) -> float:
            value, own_unit, comparator = cells.number(text, self._thousands_mark, measure, unit)
            reported = own_unit or unit or measure.unit
            plausible = measure.is_plausible(measure.convert(value, reported))
            return found.value if plausible and (found := classify(assay, value, reported, comparator)) else nan

        plain = self._plain_numbers()
        prediabetic, diabetic = ASSAYS[assay].cut_offs[unit or measure.unit]
        known = np.where(plain >= diabetic, 2, plain >= prediabetic)
        return self._read(meaning, np.where(measure.is_plausible(measure.convert(plain, unit)), known, nan)).values

    @cached_property
    def _thousands_mark(self) -> str:
        """The mark that is not the file's decimal mark, unless this column shows it to be its own."""
        mark = "," if self._decimal == "." else "."
        is_decimal = pc.match_substring_regex(self._texts, SURELY_DECIMAL.replace("MARK", f"[{mark}]"))
        return "" if pc.any(is_decimal).as_py() else mark

    def _plain_numbers(self) -> Column:
        """The cells that hold only a number, read at once: the quick way through a million distinct values."""
        plain = pc.match_substring_regex(self._texts, rf"^[0-9]+(\{self._decimal}[0-9]+)?$")
        texts = pc.if_else(plain, pc.replace_substring(self._texts, ",", "."), "nan")
        return np.array(texts.cast(pa.float64()))

    def _read(self, meaning: Callable[[str], float], known: Column | None = None, *, strict: bool = False) -> Reading:
        values = np.full(len(self._texts), nan) if known is None else known
        rest = np.flatnonzero(np.isnan(values))
        bad: dict[Message, list[int]] = {}
        for place, text in zip(rest.tolist(), self._texts.take(rest).to_pylist(), strict=True):
            try:
                values[place] = meaning(text)
            except cells.BoundError:
                bad.setdefault(RowNote.BOUND(name=self.heading), []).append(place)
            except answers.VagueError:
                bad.setdefault(RowNote.VAGUE(name=self.heading), []).append(place)
            except answers.BadCellError as error:
                bad.setdefault(RowNote.BAD_CELL(name=self.heading, why=str(error)), []).append(place)
        reading = Reading(values[self._index], {})
        for note, places in bad.items():
            rows = reading.problems[note] = np.isin(self._index, places)
            is_common = rows.sum() > max(_FEW, 0 if strict else np.isfinite(reading.values).sum())
            if is_common and note.kind is RowNote.BAD_CELL:
                example = "".join(filter(str.isprintable, self._texts[places[0]].as_py()[:30]))
                fault = Fault.UNREADABLE(**self._where, example=example, why=note.fields["why"])
                raise TableError(fault, Remedy.IGNORE(heading=self.heading, name=self._name) if self._name else None)
        return reading

    def _refuse_second_header(self, text: str) -> None:
        """Raises if this cell is in a second header, since the columns below it may be in another order or unit."""
        row = int(np.argmax(self._index == self._texts.index(text).as_py()))
        named = find_header([[str(column[row].as_py()) for column in self._table.data.columns]]).named
        if named > 1 and recognise(text) != recognise(self.heading):
            raise TableError(Fault.SECOND_HEADER(**self._where, text=text.strip()))

    def _refuse_other_unit(self, written: Column, measure: Measure, unit: str | None) -> None:
        if not written.size:
            return
        median = float(np.quantile(written, 0.5, method="higher"))
        low, high = measure.usual or measure.plausible
        if unit and measure.usual:
            # A stated unit is believed further.
            low, high = (low / _LEEWAY, high * _LEEWAY) if written.size > _FEW else measure.plausible
        if low <= measure.convert(median, unit) <= high or not median:
            return
        fitting = [
            other
            for other in (measure.unit, *measure.other_units)
            if low <= measure.convert(median, other) <= high and other != unit
        ]
        found = {**self._where, "unit": unit or measure.unit, "median": median}
        if fitting or written.size > _FEW:
            fitting += [measure.unit] * (not unit and measure.is_plausible(median))
            if not fitting:
                remedy = Remedy.IGNORE(heading=self.heading, name=measure.name)
                raise TableError(Fault.NO_UNIT_FITS(**found), remedy)
            raise TableError(Fault.OTHER_UNIT(**found), name_the_unit(self.heading, measure.name, fitting))


def name_the_unit(heading: str, name: str, units: list[str]) -> Message:
    choices = [f"{name} ({unit})" for unit in units]
    return Remedy.NAME_UNIT(heading=heading, choice=choices[0], choices=listed(choices, "or"))


def place_of(table: Table, heading: str) -> int | None:
    """The place of a column that the user names, however they space or capitalise it."""
    places = [place for place, text in enumerate(table.header) if text.strip() == heading] or [
        place for place, text in enumerate(table.header) if squash(text) == squash(heading)
    ]
    if len(places) > 1:
        raise InputError(f'{table.name} has more than one column "{heading}".')
    return places[0] if places else None
