"""Reading and writing a table, in the format that its name ends in."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from glycue.errors import InputError
from glycue.files import FileKind, replacing, starts_with
from glycue.tables.csv_files import read_csv, write_csv
from glycue.tables.header_row import refuse_long
from glycue.tables.problems import Fault, Remedy, TableError
from glycue.tables.table import MOST_BYTES, ArrowColumn, Table, check_size
lazy from glycue.tables.xlsx_files import first_row, read_xlsx, write_xlsx

TableSource = Any
"""A path, a pandas DataFrame, an Arrow table, or a list of dicts."""

_FORMATS = {".csv": "text", ".tsv": "text", ".txt": "text", ".xlsx": "xlsx", ".parquet": "parquet"}
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
_IN_MEMORY = "the table"


def format_of(path: Path) -> str:
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"Glycue does not take {path.suffix} files such as {path.name}. Save it as .xlsx.")
    if not (kind := _FORMATS.get(path.suffix.lower())):
        raise InputError(f"{path.name}: a table's name must end in .csv, .tsv, .txt, .xlsx or .parquet.")
    return kind


def read_table(source: TableSource, sheet: str | None = None) -> Table:
    if not isinstance(source, str | PathLike):
        return _checked(Table(_IN_MEMORY, _arrow(source)))
    if (path := Path(source)).is_dir():
        raise TableError(Fault.FOLDER(table=str(path)), Remedy.SCREEN_FOLDER())
    try:
        return _checked(_read(path.name, path, path.stat().st_size, sheet))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def from_bytes(name: str, content: bytes) -> Table:
    """The table in these bytes, as if from a file of that name."""
    return _checked(_read(name, BytesIO(content), len(content), None))


def _checked(table: Table) -> Table:
    refuse_long(table.name, table.header)
    if not len(table):
        raise InputError(f"There are no rows in {table.name}.")
    if len(table.overlong) > max(len(table) / 2, 1):
        raise InputError(
            f"Most rows of {table.name} have more cells than its header. "
            "A heading may be missing, or a decimal comma may be splitting cells."
        )
    return table


def _read(name: str, source: Path | BinaryIO, size: int, sheet: str | None) -> Table:
    kind = format_of(Path(name))
    if size > MOST_BYTES:
        raise InputError(f"{name} is over the limit of {MOST_BYTES // 2**30} GB. Split it.")
    if not size:
        raise InputError(f"{name} is empty.")
    if sheet and kind != "xlsx":
        raise InputError(f"{name} is not a workbook, and has no sheets.")
    if kind == "xlsx":
        return read_xlsx(name, source, sheet)
    return _read_parquet(name, source) if kind == "parquet" else read_csv(name, source)


def _arrow(source: TableSource) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    if is_data_frame(source):
        # A named index is data, such as the record number.
        frame = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        return pa.table([_column(cells) for _, cells in frame.items()], names=list(map(str, frame.columns)))
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return pa.table([_column([row.get(name) for row in source]) for name in names], names=list(map(str, names)))
    raise InputError("Give a table as a path, a pandas DataFrame, an Arrow table or a list of dicts.")


def _column(cells: Any) -> ArrowColumn:
    """The cells as an Arrow column. Those of mixed types, or of one of pandas's own, become their text."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        column = pa.array(cells, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    return pa.array(
        [None if (text := str(cell)) in ("None", "nan", "NaT", "<NA>") else text for cell in cells], pa.string()
    )


def is_data_frame(source: TableSource) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def has_columns(*patterns: str) -> Callable[[Path], bool]:
    """A test of whether a table that Glycue wrote has a heading for each pattern. It reads only the header."""

    def test(path: Path) -> bool:
        if (kind := format_of(path)) == "text":
            cells = (
                rf'(?=(?:\xef\xbb\xbf|(?:[^\r\n"]|"[^"]*")*[,;|\t])?"?(?:{each})"?[,;|\t\r\n])' for each in patterns
            )
            return starts_with("".join(cells).encode())(path)

        header = first_row(path) if kind == "xlsx" else pq.read_schema(path).names
        return all(any(re.fullmatch(each, heading) for heading in header) for each in patterns)

    return test


def write_table(table: Table, path: Path, kind: FileKind) -> None:
    with replacing(path, kind, private=True) as draft:
        _write(table, path, draft)


def to_bytes(table: Table, name: str) -> bytes:
    """What a file of that name would hold. Nothing is written to disk."""
    _write(table, Path(name), content := BytesIO())
    return content.getvalue()


def _write(table: Table, name: Path, target: Path | BinaryIO) -> None:
    kind = format_of(name)
    if kind == "xlsx":
        write_xlsx(table, target)
    elif kind == "parquet":
        _write_parquet(table, target)
    else:
        tabs = name.suffix.lower() == ".tsv"
        write_csv(replace(table, dialect=table.dialect._replace(delimiter="\t")) if tabs else table, target)


def _read_parquet(name: str, source: Path | BinaryIO) -> Table:
    try:
        with pq.ParquetFile(source) as file:
            check_size(name, file.metadata.num_rows, file.metadata.num_columns)
            return Table(name, file.read())
    except MemoryError:
        raise InputError(f"{name} is too large once unpacked. Split it.") from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet file: {error}") from None


def _write_parquet(table: Table, target: Path | BinaryIO) -> None:
    """Writes Parquet. Its readers need distinct headings, so a repeated one is numbered by its place."""
    header = table.header
    names = [name if header.index(name) == place else f"{name}_{place + 1}" for place, name in enumerate(header)]
    pq.write_table(table.data if names == header else table.data.rename_columns(names), target)
