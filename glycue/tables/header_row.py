"""Finding a table's header among its first rows, and telling a long table by it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from glycue.predictors.catalogue import FLAGS, MEASURES
from glycue.tables.headings import recognise, squash
from glycue.tables.problems import Fault, Remedy, TableError

_NUMBER = re.compile(r"\s*[0-9][0-9.,/:\- ]*")
_KINDS = "(lab|test|result|component|analyte|item|obs|observation|measure|measurement|variable|parameter|concept)+"
_CODE = re.compile(r"code|.*(loinc|icd|snomed|rxnorm|conceptid).*|(dx|diagnosis)(code)?")
_TEST = re.compile(rf"{_KINDS}(name|code|id|type|description)?|name|description")
_VALUE = re.compile(rf"({_KINDS}|ord|num|numeric)*(value|result|val)(num|numeric|asnumber)?")
_DATE = re.compile(r".*(date|time|dt|dttm)|start")


class HeaderRow(NamedTuple):
    """The likeliest header of some rows. Of two, the greater is the better."""

    named: int
    """How many inputs it names."""
    width: int
    """0 if no row can be a header."""
    place: int


def find_header(rows: Sequence[Sequence[str]]) -> HeaderRow:
    """The first row to name over half the most inputs. If none names any, the first full row of words."""
    counts = [len(_named(row)) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for place, row in enumerate(rows):
        if is_long(row) and max(counts[:place], default=0) < 2:
            return HeaderRow(max(counts), widths[place], place)
    for place, count in enumerate(counts):
        if 2 * count > max(counts):
            return HeaderRow(count, widths[place], place)
    full = (place for place, width in enumerate(widths) if width > max(1, max(widths) / 2))
    if (first := next(full, None)) is None or has_number(rows[first]):
        return HeaderRow(0, 0, 0)
    return HeaderRow(0, widths[first], first)


def has_number(cells: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _named(row: Sequence[str]) -> set[str]:
    """The inputs that a row names. Beside numbers, "Hypertension" is more likely a patient's diagnosis."""
    names = {heading.name for heading in map(recognise, row) if heading}
    return names - FLAGS.keys() if has_number(row) else names


def is_long(header: Sequence[str]) -> bool:
    """Whether this is the header of a table with a row for each result or diagnosis."""
    names = _named(header)
    if has_number(header) or names & MEASURES.keys() - {"age"}:
        return False
    headings = [squash(text[:100]) for text in header]
    codes, tests, values, dates = (
        {text for text in headings if kind.fullmatch(text)} for kind in (_CODE, _TEST, _VALUE, _DATE)
    )
    # "Name" beside an age is the patient's.
    tests -= {"name"} if names & {"age", "birth_date"} else set()
    return bool((values and len(values | codes | tests) > 1) or (codes and dates and names <= {"visit_date"}))


def refuse_long(name: str, header: Sequence[str]) -> None:
    if is_long(header):
        raise TableError(Fault.LONG_TABLE(table=name), Remedy.SCREEN_FOLDER())
