"""The cells of a sheet that openpyxl has opened, read faster than its own `iter_rows` reads them.

openpyxl still says what a cell means, but only once for each value and style. Calamine is faster yet, but gives no
number formats, without which a record number loses its zeros and 6.5% becomes 0.065.
"""

from collections.abc import Iterator
from string import digits
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import column_index_from_string
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.xml.constants import SHEET_MAIN_NS

from glycue.tables.table import Formatted

GENERAL = "General"
EMPTY: Formatted = (None, GENERAL)
_DATA, _VALUE, _INLINE, _RUN, _TEXT = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("sheetData", "v", "is", "r", "t"))
_BYTES_AT_ONCE, _MOST_REMEMBERED = 2**14, 100_000


def formatted_rows(sheet: Any) -> Iterator[list[Formatted]]:
    """Each row up to its last cell, whatever size the sheet claims, since some programs record it wrongly."""
    book, known = sheet.parent, dict[tuple[str | None, ...], Formatted]()
    parser = WorkSheetParser(None, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)

    def meaning(cell: Element, inline: str | None) -> Formatted:
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        if inline is None:
            read = ReadOnlyCell(sheet, **parser.parse_cell(cell))
        else:
            read = ReadOnlyCell(sheet, 0, 0, inline, "s", int(cell.get("s") or 0))
        return EMPTY if read.value is None else (read.value, read.number_format)

    with sheet._get_source() as xml:
        for row in _row_elements(xml):
            cells: list[Formatted] = []
            place = 0
            for cell in row:
                inline = _inline_text(cell) if (kind := cell.get("t")) == "inlineStr" else None
                if not (found := known.get(key := (kind, cell.get("s"), cell.findtext(_VALUE), inline))):
                    found = known[key] = meaning(cell, inline)
                place = column_index_from_string(at.rstrip(digits)) if (at := cell.get("r")) else place + 1
                if place == len(cells) + 1:
                    cells.append(found)
                else:
                    cells += [EMPTY] * (place - len(cells))
                    cells[place - 1] = found
            yield cells


def _inline_text(cell: Element) -> str | None:
    if (text := cell.find(_INLINE)) is None:
        return None
    return "".join([part.findtext(_TEXT, "") for part in (text, *text.findall(_RUN))])


def _row_elements(xml: BinaryIO) -> Iterator[Element]:
    """The rows, taken off the tree as it grows. `iterparse` would stop in Python at every element."""
    holder = (builder := TreeBuilder()).start("holder", {})
    parser = XMLParser(target=builder)
    while chunk := xml.read(_BYTES_AT_ONCE):
        parser.feed(chunk)
        for rows in holder.iterfind(f"*/{_DATA}"):
            # The last may be unfinished.
            yield from rows[:-1]
            del rows[:-1]
    parser.close()
    yield from holder.iterfind(f"*/{_DATA}/*")
