"""One column as numbers. A bad cell costs its row; a column that is wrong as a whole is refused by name."""

from collections.abc import Callable
from math import nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glycue.errors import InputError
from glycue.models.protocol import Column
from glycue.predictors.catalogue import Measure
from glycue.predictors.glycemia import ASSAYS, Range, classify
from glycue.predictors.units import SAME
from glycue.tables import cells
from glycue.tables.problems import Problems, Rows
from glycue.tables.table import ArrowColumn, Table, as_text

_FEW = 3
"""Up to this many bad cells say nothing about their column."""
_RANGES = {Range.NORMAL: 0.0, Range.PREDIABETIC: 1.0, Range.DIABETIC: 2.0, None: nan}


class Reading(NamedTuple):
    values: Column
    problems: Problems
    """Why a value is NaN, where its cell is not simply empty."""

    def without(self, rows: Rows, why: str) -> "Reading":
        return Reading(np.where(rows, nan, self.values), self.problems | {why: rows}) if rows.any() else self


class TableColumn:
    """Each distinct text is read once."""

    def __init__(self, table: Table, place: int) -> None:
        self.heading = table.header[place].strip()
        self._where = f'Column "{self.heading}" of {table.name}'
        self._decimal = table.dialect.decimal
        encoded = as_text(table.data.column(place)).combine_chunks().dictionary_encode()
        self._texts, self._index = encoded.dictionary, encoded.indices.to_numpy()

    def levels(self, name: str) -> Reading:
        return self._read(lambda text: cells.level(text, name))

    def flags(self) -> Reading:
        codes = {text.strip().removesuffix(".0") for text in self._texts.to_pylist()}
        if "2" in codes and "0" not in codes and "1" in codes:
            raise InputError(f"{self._where} holds 1 and 2, which does not say which is yes. Use yes and no.")
        return self._read(cells.yes_or_no)

    def labels(self) -> Column:
        """A number for each distinct text."""
        known: dict[str, int] = {}
        return self._read(
            lambda text: nan if cells.is_unknown(text) else known.setdefault(text.strip(), len(known))
        ).values

    def numbers(self, measure: Measure | None = None, unit: str | None = None) -> Reading:
        """As written. A cell with a unit of its own is brought to the column's."""

        def meaning(text: str) -> float:
            value, own_unit, comparator = cells.number(text, self._decimal, measure)
            if comparator:
                raise cells.BadCellError("is a bound, not a value")
            if not (measure and own_unit):
                return value
            factor, offset = measure.conversion(unit) or SAME
            return float(measure.convert(value, own_unit) - offset) / factor

        return self._read(meaning, self._plain_numbers())

    def amounts(self, measure: Measure, unit: str | None) -> Reading:
        """In the measure's own unit. `unit` is the one that the heading states."""
        written = self.numbers(measure, unit)
        self._refuse_other_unit(written.values[np.isfinite(written.values)], measure, unit)
        values = measure.convert(written.values, unit)
        low, high = measure.plausible
        why = f"{self.heading} is outside {low:g} to {high:g} {measure.unit}"
        return Reading(values, written.problems).without(~np.isnan(values) & ~measure.is_plausible(values), why)

    def ranges(self, assay: str, unit: str | None) -> Column:
        """0, 1 or 2 for a normal, prediabetic or diabetic result. A bound such as ">14" can settle that."""
        measure = ASSAYS[assay].measure
        self.amounts(measure, unit)

        def meaning(text: str) -> float:
            value, own_unit, comparator = cells.number(text, self._decimal, measure)
            reported = own_unit or unit or measure.unit
            plausible = measure.is_plausible(measure.convert(value, reported))
            return _RANGES[classify(assay, value, reported, comparator)] if plausible else nan

        return self._read(meaning).values

    def _plain_numbers(self) -> Column:
        """The quick way through a million distinct values."""
        plain = pc.match_substring_regex(self._texts, rf"^[0-9]+(\{self._decimal}[0-9]+)?$")
        texts = pc.if_else(plain, pc.replace_substring(self._texts, ",", "."), "nan")
        return np.array(texts.cast(pa.float64()))

    def _read(self, meaning: Callable[[str], float], known: Column | None = None) -> Reading:
        values = np.full(len(self._texts), nan) if known is None else known
        rest = np.flatnonzero(np.isnan(values))
        bad: dict[str, list[int]] = {}
        for place, text in zip(rest.tolist(), self._texts.take(rest).to_pylist(), strict=True):
            try:
                values[place] = meaning(text)
            except cells.BadCellError as error:
                bad.setdefault(str(error), []).append(place)
        reading = Reading(values[self._index], {})
        for why, places in bad.items():
            rows = reading.problems[f"{self.heading} {why}"] = np.isin(self._index, places)
            if rows.sum() > max(_FEW, np.isfinite(reading.values).sum()) and "bound" not in why:
                raise InputError(f'{self._where} cannot be read: "{_example(self._texts, places)}" {why}.')
        return reading

    def _refuse_other_unit(self, written: Column, measure: Measure, unit: str | None) -> None:
        if not written.size:
            return
        median = float(np.quantile(written, 0.5, method="higher"))
        # A stated unit is believed unless its values are impossible.
        low, high = (None if unit else measure.usual) or measure.plausible
        if low <= measure.convert(median, unit) <= high or not median:
            return
        fitting = [
            other
            for other in (measure.unit, *measure.other_units)
            if low <= measure.convert(median, other) <= high and other != unit
        ]
        if fitting or written.size > _FEW:
            headings = " or ".join(f'"{measure.name} ({other})"' for other in fitting)
            advice = f"Name its unit, as in {headings}." if fitting else "Convert it."
            if not unit and measure.is_plausible(median):
                advice += f' If it is in {measure.unit}, name it "{measure.name} ({measure.unit})".'
            raise InputError(
                f"{self._where} does not look like {unit or measure.unit}: its median is {median:g}. {advice}"
            )


def _example(texts: ArrowColumn, places: list[int]) -> str:
    return "".join(filter(str.isprintable, texts[places[0]].as_py()[:30]))
