"""Which column of a table holds which predictor, and in which unit."""

from collections.abc import Collection
from functools import cached_property

from glycue.errors import InputError
from glycue.predictors.catalogue import MEASURES
from glycue.tables import cells
from glycue.tables.columns import TableColumn
from glycue.tables.headings import Heading, recognise, squash, unit_column_of
from glycue.tables.problems import listed
from glycue.tables.table import Table


class Layout:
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
        """With the unit that the table states for it."""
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
        """The first row, if its measures are no numbers and one is a unit."""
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
    """Of a column that the user names, however they space or capitalise it."""
    places = [place for place, text in enumerate(table.header) if text.strip() == heading] or [
        place for place, text in enumerate(table.header) if squash(text) == squash(heading)
    ]
    if len(places) > 1:
        raise InputError(f'{table.name} has more than one column "{heading}".')
    return places[0] if places else None
