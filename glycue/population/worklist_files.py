"""Writing a ranked list of patients as CSV and as a workbook, a part at a time."""

from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xlsxwriter

from glycue.population.cautions import Caution
from glycue.tables.csv_files import write_csv
from glycue.tables.table import Dialect, Table

MOST_IN_WORKBOOK = 100_000
"""A tenth of Excel's own limit, since a workbook takes far longer to write than CSV."""
_ROWS_AT_ONCE = 100_000
_RISKS = ("risk", "diabetes_risk")
_WORKLIST = ("patient", "record_number", "priority", "topic", "decision", "test", "action", *_RISKS)
_FOLLOW_UP = ("patient", "record_number", "priority", "topic", "result", "action")
_WIDTHS = {"rank": 8, "patient": 38, "record_number": 20, "action": 28, "diabetes_risk": 16, "reason": 120}


def write_worklist(
    assessments: Path, ranked: pa.Table, csv: Path, workbook: Path, day: date, *, is_incomplete: bool
) -> None:
    """Writes the whole worklist as CSV, and its top as a workbook."""
    # Its scratch file holds patient data, and so stays beside the result.
    with xlsxwriter.Workbook(workbook, {"constant_memory": True, "tmpdir": workbook.parent}) as book:
        # Not the clock's time, so that the same records give the same file.
        book.set_properties({"created": datetime.combine(day, time.min)})
        sheet = book.add_worksheet("Worklist")
        for start, part in _parts(assessments, ranked, _WORKLIST, is_incomplete):
            rows = part.add_column(0, "rank", pa.array(np.arange(len(part)) + start + 1))
            _append_csv(rows, csv, is_first=not start)
            if not start:
                _lay_out(book, sheet, rows.schema, min(len(ranked), MOST_IN_WORKBOOK))
            _fill(sheet, start + 1, rows[: max(MOST_IN_WORKBOOK - start, 0)])
        if (beyond := len(ranked) - MOST_IN_WORKBOOK) > 0:
            sheet.write_string(MOST_IN_WORKBOOK + 2, 0, f"The other {beyond:,} are in worklist.csv.")


def write_follow_up(assessments: Path, ranked: pa.Table, csv: Path, *, is_incomplete: bool) -> None:
    for start, part in _parts(assessments, ranked, _FOLLOW_UP, is_incomplete):
        _append_csv(part, csv, is_first=not start)


def _parts(
    assessments: Path, ranked: pa.Table, columns: tuple[str, ...], is_incomplete: bool
) -> Iterator[tuple[int, pa.Table]]:
    """The list in parts, each with its start. The reasons are long, so only one part's are in memory."""
    for start in range(0, max(len(ranked), 1), _ROWS_AT_ONCE):
        places = ranked["place"][start : start + _ROWS_AT_ONCE].to_numpy()
        rows = _rows_at(assessments, places, [*columns, "reasons", "caution"])
        shown = {name: pc.round(rows[name], 3) if name in _RISKS else rows[name] for name in columns}
        caution = rows["caution"]
        if is_incomplete:
            caution = pc.binary_join_element_wise(str(Caution.INCOMPLETE()), caution, " ", null_handling="skip")
        yield start, pa.table(shown | {"reason": rows["reasons"], "caution": caution})


def _rows_at(assessments: Path, places: np.ndarray, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(assessments) as file:
        wanted, found, start = np.zeros(file.metadata.num_rows, bool), [], 0
        wanted[places] = True
        for batch in file.iter_batches(20_000, columns=columns):
            found.append(batch.filter(wanted[start : start + len(batch)]))
            start += len(batch)
        in_file_order = pa.Table.from_batches(found, pa.schema(map(file.schema_arrow.field, columns)))
    return in_file_order.take(np.argsort(np.argsort(places)))


def _append_csv(rows: pa.Table, target: Path, *, is_first: bool) -> None:
    with target.open("ab") as file:
        write_csv(Table("", rows, Dialect(bom=is_first)), file, with_header=is_first)


def _lay_out(book: xlsxwriter.Workbook, sheet: xlsxwriter.worksheet.Worksheet, schema: pa.Schema, rows: int) -> None:
    text, percent = (book.add_format({"num_format": form}) for form in ("@", "0.0%"))
    for place, name in enumerate(schema.names):
        style = percent if name in _RISKS else text if name in ("patient", "record_number") else None
        sheet.set_column(place, place, _WIDTHS.get(name, 14), style)
    sheet.write_row(0, 0, schema.names, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, len(schema) - 1)


def _fill(sheet: xlsxwriter.worksheet.Worksheet, first_row: int, rows: pa.Table) -> None:
    """Text is written as text, so that a record number keeps its zeros and nothing is run as a formula."""
    writers = [sheet.write_string if pa.types.is_string(kind) else sheet.write_number for kind in rows.schema.types]
    batches = (zip(*batch.to_pydict().values(), strict=True) for batch in rows.to_batches(5000))
    for row, cells in enumerate(chain.from_iterable(batches), first_row):
        for column, value in enumerate(cells):
            if value is not None:
                writers[column](row, column, value)
