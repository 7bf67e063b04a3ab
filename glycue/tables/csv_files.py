"""Reading and writing delimited text."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import BinaryIO, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from glycue.errors import InputError
from glycue.tables.header_row import find_header
from glycue.tables.table import (
    HEADER_WITHIN,
    SURELY_DECIMAL,
    ArrowColumn,
    Dialect,
    Table,
    as_text,
    is_empty,
    no_header,
    text_columns,
)
from glycue.tables.text_files import open_text

LONGEST_LINE = 2**21
_DELIMITERS = ",;\t|"
_LINES_SAMPLED = 200
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*[+\-]([0-9.,]+([eE][+\-]?[0-9]+)?%?)?\s*$"
_ROWS_AT_ONCE = 20_000


def read_csv(name: str, source: Path | BinaryIO) -> Table:
    with open_text(name, source) as text:
        return _read(name, _lines_in(name, text), text.encoding)


def _lines_in(name: str, text: TextIO) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(f"{name} has a line over the limit of {LONGEST_LINE:,} characters.")
        yield line


def _read(name: str, lines: Iterator[str], encoding: str) -> Table:
    sample = list(islice(lines, _LINES_SAMPLED))
    # The result is in UTF-8, which Excel knows only by its BOM.
    bom = codecs.lookup(encoding).name not in ("utf-8", "ascii")
    # Line by line, so that a stray quote in a title cannot hide the header.
    found = {mark: find_header([_cells(line, mark) for line in sample[:HEADER_WITHIN]]) for mark in _DELIMITERS}
    delimiter = max(found, key=lambda mark: found[mark][:2])
    _, width, start = found[delimiter]
    if not width:
        raise no_header(name)
    # A heading can hold a line break. Then the header starts where its quote opens.
    while start and "".join(sample[:start]).count('"') % 2 and "".join(sample).count('"') % 2 == 0:
        start -= 1
    spaced = sample[start].count(f"{delimiter} ") == sample[start].count(delimiter)
    reader = csv.reader(chain(sample[start:], lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    overlong: list[int] = []
    try:
        header, *first = islice(rows := filterfalse(is_empty, reader), _LINES_SAMPLED)
        data = text_columns(name, header, _noting_overlong(chain(first, rows), header, first, overlong))
    except csv.Error as error:
        line = start + reader.line_num
        raise InputError(f"{name} cannot be read at line {line}: {error}. Look for a stray quote.") from None
    return Table(name, data, Dialect(delimiter, _decimal_mark(first, delimiter), bom), overlong)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])


def _noting_overlong(
    rows: Iterable[list[str]], header: Sequence[str], sample: Sequence[Sequence[str]], overlong: list[int]
) -> Iterator[list[str]]:
    """The rows, noting in `overlong` each with a split cell. A separator at the end of every row is harmless."""
    width = len(header)
    usual = max([width, *(length for length, _ in Counter(map(len, sample)).most_common(1))])
    for index, row in enumerate(rows):
        if len(row) > width:
            if len(row) > usual or not is_empty(row[width:]):
                overlong.append(index)
            else:
                del row[width:]
        yield row


def _decimal_mark(rows: Sequence[Sequence[str]], delimiter: str) -> str:
    def votes(mark: str) -> int:
        decimal = re.compile(SURELY_DECIMAL.replace("MARK", f"[{mark}]"))
        return sum(bool(decimal.match(cell)) for row in rows for cell in row)

    return max(",." if delimiter == ";" else ".,", key=votes)


def write_csv(table: Table, target: Path | BinaryIO, *, with_header: bool = True) -> None:
    with target.open("wb") if isinstance(target, Path) else nullcontext(target) as file:
        file.write(codecs.BOM_UTF8 * table.dialect.bom)
        if with_header:
            file.write(_written([pa.array([heading]) for heading in table.header], table.dialect))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            file.write(_written(table.data.slice(start, _ROWS_AT_ONCE).columns, table.dialect))


def _written(columns: Sequence[ArrowColumn], dialect: Dialect) -> bytes:
    """These rows as CSV. Arrow's own writer quotes all text, and the csv module takes several times as long."""
    cells = (_quoted(_defused(column, dialect.decimal), dialect.delimiter) for column in columns)
    return "\r\n".join([*pc.binary_join_element_wise(*cells, dialect.delimiter).to_pylist(), ""]).encode()


def _defused(column: ArrowColumn, decimal: str) -> ArrowColumn:
    """The column as text, with an apostrophe before any formula, so that a spreadsheet does not run it."""
    text = as_text(column)
    if pa.types.is_floating(column.type):
        return pc.replace_substring(text, ".", decimal)
    if not pc.any(formula := pc.match_substring_regex(text, _FORMULA)).as_py():
        return text
    risky = pc.and_not(formula, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)


def _quoted(text: ArrowColumn, delimiter: str) -> ArrowColumn:
    if not pc.any(needed := pc.match_substring_regex(text, f'[{delimiter}"\r\n]')).as_py():
        return text
    return pc.if_else(needed, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)
