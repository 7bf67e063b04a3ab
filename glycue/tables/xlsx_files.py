"""Reading and writing Excel workbooks. A formula is read as the value last saved for it."""

import re
import warnings
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse
from zipfile import BadZipFile, ZipFile

import openpyxl
import pyarrow as pa
import xlsxwriter

from glycue.errors import InputError
from glycue.tables.header_row import HeaderRow, find_header, has_number
from glycue.tables.headings import recognise
from glycue.tables.problems import Remedy, TableError
from glycue.tables.sheet_cells import EMPTY, GENERAL, formatted_rows
from glycue.tables.table import (
    HEADER_WITHIN,
    MOST_COLUMNS,
    ArrowColumn,
    Formatted,
    Table,
    as_text,
    check_size,
    no_header,
    text_columns,
)

MOST_UNZIPPED_BYTES = 2**30
_MOST_SHEET_COLUMNS, _MOST_FAR_CELLS = 2000, 2_000_000
_MOST_ROWS, _LONGEST_TEXT = 1_048_575, 32_767
_PIXELS, _NARROWEST, _WIDEST, _ROWS_FITTED = 7, 9, 60, 200
_FIRST_YEAR, _WIDER_THAN_A_COVER = 1900, 3
_ZERO_PADDED = re.compile(r"00+")
# Leading zeros and long runs of digits are identifiers, which a spreadsheet would change.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,10})(?:[.,][0-9]{1,4})?")


@contextmanager
def _opened(name: str, source: Path | BinaryIO) -> Iterator[Any]:
    try:
        with ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNZIPPED_BYTES:
                raise InputError(f"{name} is over the limit of 1 GB unzipped. Save it as CSV.")
            if _has_formulas_never_computed(archive):
                raise InputError(f"{name} has formulas that were never computed. Open it in Excel, and save it.")
        # openpyxl warns of each style and extension that it does not know.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            yield book
    except (BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError) as error:
        remedy = "Open it, and save it as .xlsx with no password."
        raise InputError(f"{name} is not a workbook that Glycue can open: {error}. {remedy}") from None


def rows_of_the_table(path: Path) -> Generator[list[str]]:
    """The rows, as text, of the one visible sheet that is more than a cover."""
    with _opened(path.name, path) as book:
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        widths = {sheet: max(map(len, islice(_rows(sheet), HEADER_WITHIN)), default=0) for sheet in visible}
        sheets = [sheet for sheet, width in widths.items() if width >= min(max(widths.values()), _WIDER_THAN_A_COVER)]
        if len(sheets) != 1:
            raise InputError(f"{path.name} has a table on more than one sheet. Keep one, or save it as CSV.")
        yield from map(_texts, _rows(sheets[0]))


def first_row(path: Path) -> list[str]:
    with _opened(path.name, path) as book:
        return _texts(next(_rows(book.worksheets[0]), []))


def read_xlsx(name: str, source: Path | BinaryIO, sheet: str | None) -> Table:
    with _opened(name, source) as book:
        chosen, start = _choose_sheet(name, book.worksheets, sheet)
        header, *rows = _within_limits(name, islice(_rows(chosen), start, None))
        widths = _widths(chosen)
    return Table(
        name,
        text_columns(name, _texts(header), map(_texts, rows)),
        sheet_rows=rows,
        widths={at: x for at, x in widths.items() if at < len(header)},
    )


def _has_formulas_never_computed(archive: ZipFile) -> bool:
    """Whether formulas lack their values. Libraries write none, or 0, and ask Excel to compute them on opening."""
    sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml") and any(re.search(b"<f[ >]", xml) for xml in sheets)


def _choose_sheet(name: str, sheets: list[Any], title: str | None) -> tuple[Any, int]:
    """The sheet, and the place of its header. A hidden sheet is read only if it is named."""
    titles = ", ".join(sheet.title for sheet in sheets)
    if not title:
        sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (sheets := [sheet for sheet in sheets if sheet.title.casefold() == title.casefold()]):
        raise InputError(f"{name} has no sheet {title}. Its sheets are: {titles}.")
    tops = {sheet: list(map(_texts, islice(_rows(sheet), HEADER_WITHIN + 1))) for sheet in sheets}
    headers = {sheet: found for sheet, top in tops.items() if (found := find_header(top[:HEADER_WITHIN])).width}
    headers = {sheet: found for sheet, found in headers.items() if _has_data(tops[sheet], found)} or headers
    if not headers:
        raise no_header(name)
    # A sheet of notes may name one predictor in a row, but not two.
    least = min(max(headers.values()).named, 2)
    [sheet, *others] = tables = [sheet for sheet, found in headers.items() if found.named >= least]
    if others:
        choices = Remedy.CHOOSE_SHEET(titles=", ".join(sheet.title for sheet in tables))
        raise TableError(f"{name} has a table on more than one sheet.", choices)
    return sheet, headers[sheet].place


def _has_data(rows: list[list[str]], header: HeaderRow) -> bool:
    """Whether a number stands below some input's heading, as it does not on a cover or in a list of columns."""
    places = [place for place, text in enumerate(rows[header.place]) if recognise(text) or not header.named]
    return any(has_number([row[at][:1] for at in places if at < len(row)]) for row in rows[header.place + 1 :])


def _widths(sheet: Any) -> dict[int, float]:
    """The widths that a sheet sets. openpyxl gives them only with the whole sheet in memory."""
    widths: dict[int, float] = {}
    with sheet._get_source() as xml:
        for _, element in iterparse(xml, ["start"]):
            if element.tag.endswith("}sheetData"):
                break
            if element.tag.endswith("}col") and (width := element.get("width")):
                places = range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), MOST_COLUMNS))
                widths |= dict.fromkeys(places, float(width))
    return widths


def _rows(sheet: Any) -> Iterator[list[Formatted]]:
    far_cells = 0
    for cells in formatted_rows(sheet):
        # One far cell, even an empty one with a format, costs as much as a full row.
        far_cells += max(len(cells) - _MOST_SHEET_COLUMNS, 0)
        while cells and (cells[-1][0] is None or str(cells[-1][0]).isspace()):
            cells.pop()
        if len(cells) > _MOST_SHEET_COLUMNS or far_cells > _MOST_FAR_CELLS:
            raise InputError(
                f"The sheet {sheet.title} is over a workbook's limit of {_MOST_SHEET_COLUMNS:,} columns. "
                "Delete the columns that you do not need, or save it as CSV."
            )
        if cells:
            yield cells


def _within_limits(name: str, rows: Iterator[list[Formatted]]) -> Iterator[list[Formatted]]:
    width = 0
    for below_header, row in enumerate(rows):
        check_size(name, below_header, width := max(width, len(row)))
        yield row


def _texts(row: list[Formatted]) -> list[str]:
    return [value if type(value) is str else _text(value, number_format) for value, number_format in row]


def _text(value: Any, number_format: str) -> str:
    if type(value) in (int, float):
        digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        if number_format == GENERAL:
            return digits
        if number_format.endswith("%") and not number_format.endswith("\\%"):
            return f"{value * 100:.15g}%"
        return digits.zfill(len(number_format)) if _ZERO_PADDED.fullmatch(number_format) else digits
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    return "" if value is None else str(value)


def write_xlsx(table: Table, target: Path | BinaryIO) -> None:
    if len(table) > _MOST_ROWS:
        raise TableError(f"A sheet holds at most {_MOST_ROWS:,} rows.", Remedy.OTHER_FORMAT())
    # Its scratch file holds patient data, and so stays beside the result.
    scratch = {"constant_memory": True, "tmpdir": target.parent} if isinstance(target, Path) else {"in_memory": True}
    options = {"remove_timezone": True, "nan_inf_to_errors": True, "use_zip64": True}
    with xlsxwriter.Workbook(target, scratch | options) as book:
        sheet, styles = book.add_worksheet(), {GENERAL: None}
        sheet.freeze_panes(1, 0)
        for place in range(len(table.header)):
            sheet.set_column_pixels(place, place, round(_PIXELS * (table.widths.get(place) or _fitting(table, place))))
        for row, cells in enumerate(_cells(table)):
            for column, (value, number_format) in enumerate(cells):
                if isinstance(value, str):
                    if len(value) > _LONGEST_TEXT:
                        raise TableError(f"A cell holds at most {_LONGEST_TEXT:,} characters.", Remedy.OTHER_FORMAT())
                    if value:
                        sheet.write_string(row, column, value)
                elif value is not None:
                    if number_format not in styles:
                        styles[number_format] = book.add_format({"num_format": number_format})
                    write = sheet.write_number if type(value) in (int, float) else sheet.write
                    write(row, column, value, styles[number_format])


def _fitting(table: Table, place: int) -> int:
    """A width in characters that shows a column's heading and its first cells."""
    column = table.data.column(place).slice(0, _ROWS_FITTED)
    texts = [] if pa.types.is_floating(column.type) else as_text(column).to_pylist()
    return min(max(_NARROWEST, *(len(text) + 2 for text in (table.header[place], *texts))), _WIDEST)


def _cells(table: Table) -> Iterator[list[Formatted]]:
    yield [(heading, GENERAL) for heading in table.header]
    kept = max(map(len, table.sheet_rows), default=0)
    columns = [_typed(column, table.dialect.decimal) for column in table.data.columns[kept:]]
    for index, cells in enumerate(zip(*columns, strict=True)):
        own = table.sheet_rows[index] if kept else ()
        yield [*own, *[EMPTY] * (kept - len(own)), *cells]


def _typed(column: ArrowColumn, decimal: str) -> Iterator[Formatted]:
    """A column's cells for a sheet. Text becomes numbers only if every cell would then look as it did."""
    values = (value for chunk in column.chunks for value in chunk.to_pylist())
    if pa.types.is_boolean(column.type):
        return ((value, GENERAL) for value in values)
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        style = "yyyy-mm-dd" + " hh:mm:ss" * pa.types.is_timestamp(column.type)
        return ((str(value) if value and value.year < _FIRST_YEAR else value, style) for value in values)
    text = as_text(column)
    cells = (cell for chunk in text.chunks for cell in chunk.to_pylist())
    if pa.types.is_floating(column.type):
        return ((None if cell in ("", "nan") else float(cell), GENERAL) for cell in cells)
    other_mark = "," if decimal == "." else "."
    if all(_NUMBER.fullmatch(cell) and other_mark not in cell for cell in text.unique().to_pylist() if cell):
        return (_number(cell.replace(",", ".")) for cell in cells)
    return ((cell, GENERAL) for cell in cells)


def _number(text: str) -> Formatted:
    decimals = len(text.partition(".")[2])
    return float(text) if text else None, f"0.{'0' * decimals}" if decimals else GENERAL
