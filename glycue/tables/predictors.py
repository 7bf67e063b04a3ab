"""Table -> predictors, from their own columns or from their parts, by the formulas that the hook uses."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from glycue.errors import InputError
from glycue.models.protocol import Column
from glycue.predictors import formulas
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS, Value
from glycue.predictors.units import unit_named
from glycue.tables import cells
from glycue.tables.columns import Reading, TableColumn
from glycue.tables.headings import ETHNICITY, Heading, recognise, squash
from glycue.tables.problems import Rows, any_of, listed, merged, where
from glycue.tables.table import Table

Assumptions = Mapping[str, Value]
"""By predictor, the value to take where the table has none."""

_FEMALE = CHOICES["sex"].levels.index("female")


class Derivation(NamedTuple):
    parts: tuple[str, ...]
    formula: Callable[..., Column]
    preferred: bool = False
    """To a reported value, as in a chart where both are of one day."""


def _egfr(creatinine: Column, age: Column, sex: Column) -> Column:
    return np.where(np.isnan(sex), nan, formulas.egfr(creatinine, age, sex == _FEMALE))


DERIVATIONS = {
    "bmi": Derivation(("weight", "height"), formulas.bmi),
    "whr": Derivation(("waist", "hip"), formulas.whr),
    "non_hdl": Derivation(("total_cholesterol", "hdl"), formulas.non_hdl, preferred=True),
    "egfr": Derivation(("creatinine", "age", "sex"), _egfr, preferred=True),
    "glucose": Derivation(("fasting_glucose",), np.copy),
    "ifg": Derivation(("fasting_glucose",), lambda ranges: np.where(ranges == 2, nan, ranges)),
    "race": Derivation((ETHNICITY,), np.copy, preferred=True),
    # Neither a parent nor a sibling still leaves the children.
    "family_history": Derivation(
        ("parent_diabetes", "sibling_diabetes"), lambda *kin: np.where(np.fmax(*kin) == 1, 1, nan)
    ),
}


class TablePredictors:
    """A column is read only when it is asked for, so that one which the model does not need cannot be in the way."""

    def __init__(self, table: Table, assume: Assumptions | None = None, other_uses: Collection[int] = ()) -> None:
        self.table = table
        self.headings_read: dict[str, None] = {}
        self._assumptions = dict(_assumption(name, value) for name, value in (assume or {}).items())
        self._assumed: dict[str, Rows] = {}
        self._readings: dict[str, Reading] = {}
        self._places: dict[str, list[tuple[int, Heading]]] = {}
        for place, heading in enumerate(map(recognise, table.header)):
            if heading and place not in other_uses:
                self._places.setdefault(heading.name, []).append((place, heading))

    def has(self, name: str) -> bool:
        return name in self._places or name in self._assumptions or self._can_derive(name)

    def __getitem__(self, name: str) -> Reading:
        if name not in self._readings:
            self._readings[name] = self._with_assumption(name, self._consistent(name, self._best(name)))
        return self._readings[name]

    def empty_cells(self, name: str) -> dict[str, Rows]:
        """The rows in which it is simply unknown; under the names of its parts, if it has no column of its own."""
        values, problems = self[name]
        empty = np.isnan(values) & ~any_of(problems, len(values))
        if name in self._places or name not in MEASURES or not self._can_derive(name):
            return {name: empty}
        return {part: empty & np.isnan(self[part].values) for part in DERIVATIONS[name].parts}

    def assumed_for(self, names: Iterable[str]) -> dict[str, Rows]:
        """The rows in which an assumption filled one of these predictors, or a part of one, once they are read."""
        parts = (part for name in names for part in (name, *(DERIVATIONS[name].parts if name in DERIVATIONS else ())))
        return {name: self._assumed[name] for name in parts if name in self._assumed}

    def ranges(self, assay: str) -> Column:
        """Of a test of blood sugar: 0 is normal, 1 prediabetic and 2 diabetic."""
        if assay not in self._places:
            return self._unknown().values
        column, unit = self._column(assay)
        return column.ranges(assay, unit)

    def _can_derive(self, name: str) -> bool:
        parts = DERIVATIONS[name].parts if name in DERIVATIONS else ()
        return bool(parts) and (any if name == "family_history" else all)(map(self.has, parts))

    def _best(self, name: str) -> Reading:
        if not self._can_derive(name):
            return self._reported(name)
        first, second = (self._derived, self._reported)[:: 1 if DERIVATIONS[name].preferred else -1]
        reading = first(name)
        if not (gaps := np.isnan(reading.values)).any():
            return reading
        other = second(name)
        values = np.where(gaps, other.values, reading.values)
        return Reading(values, where(merged(reading.problems, other.problems), np.isnan(values)))

    def _reported(self, name: str) -> Reading:
        if name not in self._places:
            return self._unknown()
        column, unit = self._column(name)
        if measure := MEASURES.get(name):
            values, problems = column.amounts(measure, unit)
            return Reading(np.floor(values) if name == "age" else values, problems)
        return column.levels(name) if name in CHOICES or name == ETHNICITY else column.flags()

    def _derived(self, name: str) -> Reading:
        parts = [self[part] for part in DERIVATIONS[name].parts]
        columns = [self.ranges("fasting_glucose")] if name == "ifg" else [part.values for part in parts]
        reading = Reading(DERIVATIONS[name].formula(*columns), merged(*(part.problems for part in parts)))
        if measure := MEASURES.get(name):
            implausible = ~np.isnan(reading.values) & ~measure.is_plausible(reading.values)
            return reading.without(implausible, f"{name} from {listed(DERIVATIONS[name].parts)} is implausible")
        return reading

    def _consistent(self, name: str, reading: Reading) -> Reading:
        for part, whole in formulas.PARTS_OF_WHOLES:
            if part == name:
                reading = reading.without(reading.values >= self[whole].values, f"{part} is not below {whole}")
        return reading

    def _with_assumption(self, name: str, reading: Reading) -> Reading:
        """A bad cell is not an empty one, and stays bad."""
        if name not in self._assumptions:
            return reading
        empty = np.isnan(reading.values) & ~any_of(reading.problems, len(self.table))
        self._assumed[name] = empty
        return Reading(np.where(empty, self._assumptions[name], reading.values), reading.problems)

    def _column(self, name: str) -> tuple[TableColumn, str | None]:
        """With the unit that its heading states, or that a row of units below the header does."""
        understood = [(place, heading) for place, heading in self._places[name] if heading.is_understood]
        if len(understood) > 1:
            headings = listed([f'"{self.table.header[place]}"' for place, _ in understood])
            raise InputError(f"{self.table.name} has {name} in more than one column: {headings}. Rename all but one.")
        [(place, heading), *_] = understood or self._places[name]
        if name in MEASURES and not heading.unit:
            heading = Heading(name, self._units_row.get(place))
        column = TableColumn(self.table, place)
        if not heading.is_understood:
            units = listed([MEASURES[name].unit, *MEASURES[name].other_units], "or")
            raise InputError(f'Column "{column.heading}" of {self.table.name}: {name} can be in {units}.')
        self.headings_read[column.heading] = None
        return column, heading.unit

    @cached_property
    def _units_row(self) -> dict[int, str | None]:
        """By place. It is the first row, if no measure in it is a number."""
        places = [place for name in MEASURES for place, _ in self._places.get(name, ())]
        below = {place: str(self.table.data.column(place)[0].as_py()).strip("()[] ") for place in places}
        if any(text.replace(".", "").replace(",", "").isdigit() for text in below.values()):
            return {}
        return {place: unit_named(text) for place, text in below.items()}

    def _unknown(self) -> Reading:
        return Reading(np.full(len(self.table), nan), {})


def place_of(table: Table, heading: str) -> int | None:
    """Of a column that the user names, however they space or capitalise it."""
    places = [place for place, text in enumerate(table.header) if text.strip() == heading] or [
        place for place, text in enumerate(table.header) if squash(text) == squash(heading)
    ]
    if len(places) > 1:
        raise InputError(f'{table.name} has more than one column "{heading}".')
    return places[0] if places else None


def _assumption(name: str, value: Value) -> tuple[str, float]:
    if not (heading := recognise(name)) or heading.name not in PREDICTORS or not heading.is_understood:
        raise InputError(f"Cannot assume {name}: it is not a predictor.")
    try:
        if measure := MEASURES.get(heading.name):
            number = cells.number(str(value), ".", measure)
            meaning = measure.convert(number.value, number.unit or heading.unit)
            meaning = meaning if measure.is_plausible(meaning) and not number.comparator else nan
        else:
            meaning = cells.level(str(value), heading.name) if heading.name in CHOICES else cells.yes_or_no(str(value))
    except cells.BadCellError as error:
        raise InputError(f'Cannot assume {name}: "{value}" {error}.') from None
    if isnan(meaning):
        raise InputError(f'Cannot assume {name}: "{value}" is not a plausible value.')
    return heading.name, meaning
