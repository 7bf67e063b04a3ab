"""The columns of a table: which holds which predictor, and each as numbers.

A bad cell costs its row; a column that is wrong as a whole is refused by name.
"""

from collections.abc import Callable, Collection
from functools import cached_property
from math import nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glycue.errors import InputError
from glycue.messages import Message
from glycue.models.protocol import Column
from glycue.predictors.catalogue import MEASURES, Measure
from glycue.predictors.glycemia import ASSAYS, classify
from glycue.tables import cells
from glycue.tables.headings import Heading, find_header, recognise, squash, unit_column_of
from glycue.tables.problems import Problems, RowNote, Rows, any_of, listed
from glycue.tables.table import SURELY_DECIMAL, Table, as_text

_FEW = 3
"""Up to this many bad cells say nothing about their column."""
_LEEWAY = 1.25


class Reading(NamedTuple):
    values: Column
    problems: Problems
    """Why a value is NaN, where its cell is not simply empty."""

    @property
    def empty(self) -> Rows:
        return np.isnan(self.values) & ~any_of(self.problems, len(self.values))

    def without(self, rows: Rows, why: Message) -> "Reading":
        return Reading(np.where(rows, nan, self.values), self.problems | {why: rows}) if rows.any() else self


class TableColumn:
    """One column, to be read as numbers, levels or flags. Each distinct text is read once."""

    def __init__(self, table: Table, place: int, units_at: int | None = None) -> None:
        """The column at `place`. `units_at` is the place of a column that gives each cell's unit."""
        self.heading = table.header[place].strip()
        self._where = f'Column "{self.heading}" of {table.name}'
        self._table, self._decimal = table, table.dialect.decimal
        text = as_text(table.data.column(place))
        if units_at is not None:
            with_units = pc.binary_join_element_wise(text, as_text(table.data.column(units_at)), " ")
            text = pc.if_else(pc.match_substring_regex(text, r"[0-9]\s*$"), with_units, text)
        encoded = text.combine_chunks().dictionary_encode()
        self._texts, self._index = encoded.dictionary, encoded.indices.to_numpy()

    def levels(self, name: str) -> Reading:
        return self._read(lambda text: cells.level(text, name))

    def flags(self, *, strict: bool = False) -> Reading:
        """Yes as 1 and no as 0. `strict` is for an outcome, where dropping a third answer would bias every figure."""
        texts = [text.strip().removesuffix(".0") for text in self._texts.to_pylist()]
        twos = np.isin(self._index, [place for place, text in enumerate(texts) if text == "2"]).sum()
        if "1" in texts and twos > ("0" in texts) * _FEW:
            raise InputError(f"{self._where} holds 1 and 2, which does not say what is yes. Use yes and no.")
        return self._read(cells.yes_or_no, strict=strict)

    def labels(self) -> tuple[Column, tuple[str, ...]]:
        """A number for each row, and the text that each number stands for."""
        known: dict[str, int] = {}
        read = self._read(lambda text: nan if cells.is_unknown(text) else known.setdefault(text.strip(), len(known)))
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
        values = measure.convert(written.values, unit)
        low, high = measure.plausible
        why = RowNote.OUT_OF_RANGE(name=self.heading, low=low, high=high, unit=measure.unit)
        return Reading(values, written.problems).without(~np.isnan(values) & ~measure.is_plausible(values), why)

    def ranges(self, assay: str, unit: str | None) -> Column:
        """0, 1 or 2 for a normal, prediabetic or diabetic result. A bound such as ">14" can settle that."""
        measure = ASSAYS[assay].measure
        self.amounts(measure, unit)

        def meaning(text: str) -> float:
            value, own_unit, comparator = cells.number(text, self._thousands_mark, measure, unit)
            reported = own_unit or unit or measure.unit
            plausible = measure.is_plausible(measure.convert(value, reported))
            return found.value if plausible and (found := classify(assay, value, reported, comparator)) else nan

        return self._read(meaning).values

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
            except cells.BadCellError as error:
                bad.setdefault(RowNote.BAD_CELL(name=self.heading, why=str(error)), []).append(place)
        reading = Reading(values[self._index], {})
        for note, places in bad.items():
            rows = reading.problems[note] = np.isin(self._index, places)
            is_common = rows.sum() > max(_FEW, 0 if strict else np.isfinite(reading.values).sum())
            if is_common and note.kind is RowNote.BAD_CELL:
                example = "".join(filter(str.isprintable, self._texts[places[0]].as_py()[:30]))
                raise InputError(f'{self._where} cannot be read: "{example}" {note.fields["why"]}.')
        return reading

    def _refuse_second_header(self, text: str) -> None:
        """Raises if this cell is in a second header, since the columns below it may be in another order or unit."""
        row = int(np.argmax(self._index == self._texts.index(text).as_py()))
        named, _ = find_header([[str(column[row].as_py()) for column in self._table.data.columns]])
        if named > 1 and recognise(text) != recognise(self.heading):
            raise InputError(f'{self._where} holds a second heading, "{text.strip()}". Keep one table to a file.')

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
        if fitting or written.size > _FEW:
            headings = " or ".join(f'"{measure.name} ({other})"' for other in fitting)
            advice = (
                f"Name its unit, as in {headings}."
                if fitting
                else "Convert it, or empty any cells that stand for unknown."
            )
            if not unit and measure.is_plausible(median):
                advice += f' If it is in {measure.unit}, name it "{measure.name} ({measure.unit})".'
            raise InputError(
                f"{self._where} does not look like {unit or measure.unit}: its median is {median:g}. {advice}"
            )


class Layout:
    """Which column of a table holds which predictor, and in which unit."""

    def __init__(self, table: Table, other_uses: Collection[int] = ()) -> None:
        self.headings_read: dict[str, None] = {}
        self._table = table
        self._unit_columns = {unit_column_of(text): place for place, text in enumerate(table.header)}
        self._places: dict[str, list[tuple[int, Heading]]] = {}
        for place, heading in enumerate(map(recognise, table.header)):
            if heading and place not in other_uses:
                self._places.setdefault(heading.name, []).append((place, heading))

    def __contains__(self, name: str) -> bool:
        return name in self._places

    @property
    def recognised(self) -> list[str]:
        return [self._table.header[place].strip() for places in self._places.values() for place, _ in places]

    def column(self, name: str) -> tuple[TableColumn, str | None]:
        """A predictor's column, and the unit that the table states for it."""
        table = self._table
        understood = [(place, heading) for place, heading in self._places[name] if heading.is_understood]
        if len(understood) > 1:
            headings = listed([f'"{table.header[place]}"' for place, _ in understood])
            raise InputError(f"{table.name} has {name} in more than one column: {headings}. Rename all but one.")
        [(place, heading), *_] = understood or self._places[name]
        if not heading.unit:
            heading = self._units_row.get(place, heading)
        measure = MEASURES.get(name)
        units_at = self._unit_columns.get(name) if measure else None
        column = TableColumn(table, place, units_at)
        if not heading.is_understood:
            units = f", or name a unit: {listed([measure.unit, *measure.other_units], 'or')}" if measure else ""
            raise InputError(
                f'Column "{column.heading}" of {table.name}: Glycue does not know what "{heading.unit}" means. '
                f"If the column is simply {name}, remove that{units}."
            )
        self.headings_read[column.heading] = None
        return column, heading.unit or (measure.unit if measure and units_at is not None else None)

    @cached_property
    def _units_row(self) -> dict[int, Heading]:
        """The headings that the first row gives, if its measures are no numbers and one is a unit."""
        found = {}
        for name in MEASURES:
            for place, _ in self._places.get(name, ()):
                text = str(self._table.data.column(place)[0].as_py()).strip("()[] ")
                if text[:1].isdigit() and "/" not in text:
                    return {}
                if not cells.is_unknown(text):
                    own = (recognise(text), recognise(f"{name} ({text})"), Heading(name, text[:30]))
                    found[place] = next(heading for heading in own if heading and heading.name == name)
        return found if any(heading.unit and heading.is_understood for heading in found.values()) else {}


def place_of(table: Table, heading: str) -> int | None:
    """The place of a column that the user names, however they space or capitalise it."""
    places = [place for place, text in enumerate(table.header) if text.strip() == heading] or [
        place for place, text in enumerate(table.header) if squash(text) == squash(heading)
    ]
    if len(places) > 1:
        raise InputError(f'{table.name} has more than one column "{heading}".')
    return places[0] if places else None
