"""The columns of Glycue's tables, and the SQL that reads each as a site may have written it."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from glycue.errors import InputError
from glycue.extracts.warehouse import Relation, quoted
from glycue.tables.answers import words
from glycue.tables.problems import listed

CODING = ("system", "code", "name", "source_system", "source_code")
_REQUIRED = {
    "patients": ("patient", "birth_date", "sex"),
    "results": ("patient", "date", "value"),
    "diagnoses": ("patient", "date"),
    "medications": ("patient", "start"),
    "procedures": ("patient", "date"),
}
_OTHER_HEADINGS = {
    "patient": ("patient_id", "person_id"),
    "birth_date": ("birthdate", "date_of_birth", "dob"),
    "death_date": ("deathdate", "date_of_death", "dod", "death_datetime", "deceased_date"),
    "sex": ("gender",),
    "record_number": ("mrn",),
    "unit": ("units",),
    "start": ("start_date",),
    "end": ("end_date", "stop", "stop_date"),
    "system": ("code_system",),
}
_OF_DEATH = re.compile(r"death|\bdead|died|deceas|expire|alive|vital_status")
_DATES = {
    "patients": ("birth_date", "death_date"),
    "results": ("date",),
    "diagnoses": ("date", "end"),
    "medications": ("start", "end"),
    "procedures": ("date", "end"),
}
_YEAR_FIRST = r"^\d{4}([-/.]\d\d?(\D|$)|$)|^\d{4}[01]\d[0-3]\d(\d{4}|\d{6})?(\D|$)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d"
_NAMED_MONTHS = ("%d/%b/", "%d %b ", "%d %B ", "%d%b", "%b %d, ", "%B %d, ", "%b %d ")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %I:%M%p", " %H:%M:%S/%f", " %I/%M/%S/%n %p")
_FEW = 0.01
"""The share of a column that may be unreadable before the column is taken to be misread."""


class Columns(NamedTuple):
    """One table, with its columns by their names in lower case."""

    name: str
    rows: Relation
    headings: Mapping[str, str]

    @classmethod
    def of(cls, name: str, rows: Relation) -> Columns:
        headings = {words(heading).replace(" ", "_"): heading for heading in rows.columns}
        for own, others in _OTHER_HEADINGS.items():
            if own not in headings and (other := next(filter(headings.__contains__, others), None)):
                headings[own] = headings.pop(other)
        return cls(name, rows, headings)

    def is_text(self, column: str) -> bool:
        return column in self.headings and self._type(column) == "VARCHAR"

    def is_written(self, column: str) -> bool:
        """Whether it is there, with text or numbers that may or may not be dates."""
        return column in self.headings and not self._type(column).startswith(("DATE", "TIMESTAMP"))

    def _type(self, column: str) -> str:
        return str(self.rows.types[self.rows.columns.index(self.headings[column])])

    def raw(self, column: str) -> str:
        return quoted(self.headings[column]) if column in self.headings else "cast(null as varchar)"

    def text(self, column: str) -> str:
        """The SQL for a column as text, which is null where it is blank."""
        if self.is_text(column):
            return f"nullif(trim({self.raw(column)}, E' \\t\u00a0'), '')"
        return f"cast({self.raw(column)} as varchar)"

    def one(self, *aggregates: str) -> tuple[Any, ...]:
        return self.rows.aggregate(", ".join(aggregates)).fetchall()[0]


def check_columns(tables: Mapping[str, Columns]) -> None:
    """Refuses tables that lack a column, with all that they lack."""
    if problems := [problem for table in tables.values() for problem in _lacking(table)]:
        raise InputError("\n  ".join(["Rename these columns, or select them with --queries:", *problems]))


def _lacking(table: Columns) -> Iterator[str]:
    missing = [name for name in _REQUIRED[table.name] if name not in table.headings]
    if table.name != "patients" and table.headings.keys().isdisjoint({"code", "name"}):
        missing.append("code or name")
    of_death = [heading for name, heading in table.headings.items() if _OF_DEATH.search(name)]
    if table.name == "patients" and of_death and "death_date" not in table.headings:
        yield f"patients has {listed(of_death)}, but no death_date, so the dead would be listed."
    if missing:
        yield f"{table.name} has no {listed(missing)}. Its columns are {', '.join(table.rows.columns)}."


class Dates:
    """The SQL that gives each column of dates with the year first, and how many dates cannot be read."""

    def __init__(self, tables: Mapping[str, Columns]) -> None:
        written = [(table, name) for table in tables.values() for name in _DATES[table.name] if table.is_written(name)]
        self._others = {(table.name, name) for table, name in written if _has_others(table, name)}
        others = [(table, name) for table, name in written if (table.name, name) in self._others]
        self._order = _order(others)
        self.unreadable = sum(self._count_unreadable(*each) for each in others)

    def sql(self, table: Columns, column: str) -> str:
        text = table.text(column)
        if (table.name, column) not in self._others:
            return text
        # The century of a birth cannot be told from two digits.
        years = ("%Y",) if column == "birth_date" else ("%y", "%Y")
        formats = ["".join(parts) for parts in product((self._order, *_NAMED_MONTHS), years, _TIMES)]
        moment = f"try_strptime(translate({text}, '-.', '//'), {formats})"
        written_out = f"case when year({moment}) > 1000 then strftime({moment}, '%Y-%m-%dT%H:%M:%S') end"
        return f"case when regexp_matches({text}, '{_YEAR_FIRST}') then {text} else {written_out} end"

    def _count_unreadable(self, table: Columns, column: str) -> int:
        text = table.text(column)
        lost = f"filter ({self.sql(table, column)} is null)"
        given, unreadable, example = table.one(f"count({text})", f"count({text}) {lost}", f"min({text}) {lost}")
        if unreadable > _FEW * given:
            raise InputError(
                f"In {table.name}, {unreadable:,} of the {given:,} values of {column} cannot be read as dates, "
                f"such as {example[:30]!r}. Write them as 2024-01-31, with the whole year."
            )
        return int(unreadable)


def _has_others(table: Columns, column: str) -> bool:
    return bool(table.one(f"bool_or(not regexp_matches({table.text(column)}, '{_YEAR_FIRST}'))")[0])


def _order(columns: list[tuple[Columns, str]]) -> str:
    """The format of day and month where the year comes last. Only a day after the 12th shows which is first."""
    first = second = 0
    for table, column in columns:
        parts = (f"try_cast(regexp_extract({table.text(column)}, '{_YEAR_LAST}', {n}) as int)" for n in (1, 2))
        own = table.one(*(f"coalesce(max({part}), 0)" for part in parts))
        first, second = max(first, own[0]), max(second, own[1])
    if first and (first > 12) == (second > 12):
        names = listed([f"{column} in {table.name}" for table, column in columns])
        raise InputError(f"The dates of {names} do not show whether the day or the month is first. Write 2024-01-31.")
    return "%d/%m/" if first > 12 else "%m/%d/"


def values_sql(results: Columns) -> tuple[str, str]:
    """The SQL for a result's number, and for its text where it is no plain number."""
    text = results.text("value")
    if not results.is_text("value"):
        # By way of text, so that a 32-bit 5.7 is not 5.6999998.
        return f"cast({text} as double)", "cast(null as varchar)"
    # 1,200 could be either, so only the rest of the column shows that a comma is decimal.
    sure = (rf"bool_or(regexp_matches({text}, '^\d+[{mark}](\d\d?|\d{{4,}})$'))" for mark in ",.")
    has_commas, has_points = results.one(*sure)
    number = f"replace({text}, ',', '.')" if has_commas and not has_points else text
    return f"try_cast({number} as double)", f"case when try_cast({number} as double) is null then {text} end"
