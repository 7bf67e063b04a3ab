"""A table in memory, with what is needed to write it back as it came."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glycue.errors import InputError

MOST_BYTES = 2 * 2**30
MOST_CELLS = 200_000_000
MOST_COLUMNS = 16_384
HEADER_WITHIN = 50
"""Rows that are not empty."""
_CELLS_AT_ONCE = 100_000

SURELY_DECIMAL = r"^\s*(?:(?:0|[0-9]{4,})MARK[0-9]+|[0-9]+MARK(?:[0-9]{1,2}|[0-9]{4,}))\s*$"
"""A number in which MARK cannot be grouping thousands."""

ArrowColumn = Any
Formatted = tuple[Any, str]
"""A workbook cell's value and number format."""


class Dialect(NamedTuple):
    delimiter: str = ","
    decimal: str = "."
    bom: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    data: pa.Table
    """Text, unless the source has types of its own."""
    dialect: Dialect = field(default_factory=Dialect)
    overlong: Sequence[int] = ()
    """Rows with more cells than the header, whose values may have slipped into other columns."""
    sheet_rows: Sequence[Sequence[Formatted]] = ()
    """From a workbook, its cells as they were."""
    widths: Mapping[int, float] = field(default_factory=dict)
    """From a workbook, the widths of its columns, by place."""

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def header(self) -> list[str]:
        return list(self.data.column_names)


def as_text(column: ArrowColumn) -> ArrowColumn:
    with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = column.cast(pa.string()).fill_null("")
        # Arrow writes a duration as a count, and a long identifier that is held as a float with an exponent.
        exponents = pa.types.is_floating(column.type) and pc.any(pc.match_substring(text, "e+")).as_py()
        if not (exponents or pa.types.is_duration(column.type)):
            return text
    cells = ("" if cell is None else str(cell).removesuffix(".0") for cell in column.to_pylist())
    return pa.chunked_array([list(cells)], pa.string())


def is_empty(row: Sequence[str]) -> bool:
    return not (row and row[0].strip()) and not "".join(row).strip()


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(f"{name} is over the limit of {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Split it.")


def no_header(name: str) -> InputError:
    return InputError(
        f"Found no header in the first {HEADER_WITHIN} rows of {name}: no cell names a predictor, such as age or bmi."
    )


def text_columns(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> pa.Table:
    """The rows as columns of text. A short row ends in empty cells, and a long one adds columns without a heading."""
    chunks: list[list[ArrowColumn]] = [[] for _ in header]
    count = 0
    for width, cells in _batches(rows):
        height = len(cells) // width
        check_size(name, count + height, max(width, len(chunks)))
        # Empty stretches share their memory, so that one stray cell far to the right costs little.
        if width > len(chunks):
            above = pa.repeat("", count)
            chunks += [[above] for _ in range(width - len(chunks))]
        flat, empty = pa.array(cells, pa.string()), pa.repeat("", height)
        for place, column in enumerate(chunks):
            column.append(flat.take(np.arange(place, len(cells), width)) if place < width else empty)
        count += height
    names = [*header, *[""] * (len(chunks) - len(header))]
    return pa.table([pa.chunked_array(column, pa.string()) for column in chunks], names=names)


def _batches(rows: Iterable[Sequence[str]]) -> Iterator[tuple[int, list[str]]]:
    """The cells in flat lists, each as wide as its first row. A list a row would keep the garbage collector busy."""
    width, cells = 1, list[str]()
    for row in rows:
        if len(row) > width or len(cells) >= _CELLS_AT_ONCE:
            if cells:
                yield width, cells
            width, cells = len(row), []
        cells += row
        if len(row) < width:
            cells += [""] * (width - len(row))
    yield width, cells
