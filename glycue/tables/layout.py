"""Which column of a table holds which input, and in which unit."""

from collections.abc import Collection, Mapping
from functools import cached_property

import pyarrow.compute as pc

from glycue.predictors.catalogue import MEASURES
from glycue.tables.answers import is_unknown
from glycue.tables.columns import TableColumn, name_the_unit, place_of
from glycue.tables.headings import FEET, Heading, precedence, recognise, squash, unit_column_of, with_unit_of
from glycue.tables.problems import ColumnsError, Fault, Remedy, TableError, listed
from glycue.tables.table import ArrowColumn, Table, as_text

IGNORE = "ignore"
Matches = Mapping[str, str | None]
"""By heading, what the user says that a column holds, such as "weight (lb)". None or IGNORE is no input."""


class Layout:
    """The inputs of a table, by their headings and the user's own matches. It notes each column that is read."""

    def __init__(self, table: Table, other_uses: Collection[int] = (), matches: Matches | None = None) -> None:
        self.table, self.other_uses = table, other_uses
        self.read: dict[int, Heading] = {}
        """By place, the columns that were read so far."""
        self.stated = _stated(table, matches or {})
        free = {place: text for place, text in enumerate(table.header) if place not in (*other_uses, *self.stated)}
        self._unit_columns = {unit_column_of(text): place for place, text in free.items()}
        taken = {heading.name for heading in self.stated.values() if heading}
        found = {place: own for place, text in free.items() if (own := recognise(text)) and own.name not in taken}
        self.headings = found | {place: heading for place, heading in self.stated.items() if heading}
        """By place, the columns that hold an input."""
        self._places: dict[str, list[int]] = {}
        for place, heading in sorted(self.headings.items()):
            self._places.setdefault(heading.name, []).append(place)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def column(self, name: str) -> tuple[TableColumn, str | None]:
        """An input's column, and the unit that the table states for it."""
        place, *inches = self._best_places(name)
        heading, measure = self.headings[place], MEASURES.get(name)
        if not heading.unit:
            heading = self._units_row.get(place, heading)
        self._check_remark(place, heading)
        self.read |= {place: heading} | {each: self.headings[each] for each in inches}
        text, unit = self._text(place), heading.unit
        if unit == FEET:
            text = pc.binary_join_element_wise(text, *map(self._text, inches), " ")
            text, unit = pc.replace_substring_regex(text, r"^\s*([0-9])[ \-]+([0-9])", r"\1'\2"), "in"
        elif measure and (units_at := self._unit_columns.get(name)) is not None:
            self.read[units_at] = Heading(name, "unit")
            with_units = pc.binary_join_element_wise(text, self._text(units_at), " ")
            text, unit = (
                pc.if_else(pc.match_substring_regex(text, r"[0-9]\s*$"), with_units, text),
                unit or measure.unit,
            )
        return TableColumn(self.table, place, name, text), unit

    def _text(self, place: int) -> ArrowColumn:
        return as_text(self.table.data.column(place))

    def _best_places(self, name: str) -> list[int]:
        """The place of an input's column; for a height, perhaps of its feet and then its inches."""
        header, places = self.table.header, self._places[name]
        if len(places) == 1:
            return places
        by_unit = sorted(places, key=lambda place: self.headings[place].unit or "")
        if [self.headings[place].unit for place in by_unit] == [FEET, "in"]:
            inches = TableColumn(self.table, by_unit[1]).numbers(MEASURES[name], "in").values
            return by_unit[1:] if (inches > 12).any() else by_unit
        ranks = {place: (not self.headings[place].is_understood, precedence(header[place])) for place in places}
        best = [place for place in places if ranks[place] == min(ranks.values())]
        if len(best) > 1:
            fault = Fault.TWICE(table=self.table.name, name=name, headings=listed([f'"{header[x]}"' for x in best]))
            raise TableError(fault, Remedy.CHOOSE_COLUMN(heading=header[best[0]].strip(), name=name))
        return best

    def _check_remark(self, place: int, heading: Heading) -> None:
        if heading.is_understood:
            return
        text, name = self.table.header[place].strip(), heading.name
        remedy = Remedy.MATCH(heading=text, name=name)
        if measure := MEASURES.get(name):
            remedy = name_the_unit(text, name, [measure.unit, *measure.other_units])
        raise TableError(
            Fault.UNKNOWN_REMARK(heading=text, table=self.table.name, remark=heading.unit, name=name), remedy
        )

    @cached_property
    def _units_row(self) -> dict[int, Heading]:
        """The headings that the first row gives, if its measures are no numbers and one is a unit."""
        found = {}
        for name in MEASURES:
            for place in self._places.get(name, ()):
                text = str(self.table.data.column(place)[0].as_py()).strip("()[] ")
                if text[:1].isdigit() and "/" not in text:
                    return {}
                if not is_unknown(text):
                    own = (recognise(text), recognise(f"{name} ({text})"), Heading(name, text[:30]))
                    found[place] = next(heading for heading in own if heading and heading.name == name)
        return found if any(heading.unit and heading.is_understood for heading in found.values()) else {}


def _stated(table: Table, matches: Matches) -> dict[int, Heading | None]:
    """The user's matches, by place. One that names no unit keeps that of the column's heading."""
    stated: dict[int, Heading | None] = {}
    errors = []
    for text, meaning in matches.items():
        if (place := place_of(table, text.strip())) is None:
            errors.append(TableError(Fault.NO_SUCH_HEADING(table=table.name, heading=text)))
        elif meaning is None or squash(meaning) == IGNORE:
            stated[place] = None
        elif (heading := recognise(meaning)) and heading.is_understood:
            stated[place] = heading if heading.unit else with_unit_of(table.header[place], heading.name)
        else:
            errors.append(TableError(Fault.NO_SUCH_INPUT(heading=text, name=meaning)))
    if errors:
        raise ColumnsError(errors)
    return stated
