"""A folder's files as DuckDB's views: Parquet as it is, and CSV or a workbook as text."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any, BinaryIO, cast

import duckdb

from glycue.errors import InputError
from glycue.tables.csv_files import LONGEST_LINE
from glycue.tables.table import HEADER_WITHIN
from glycue.tables.text_files import open_text
from glycue.tables.xlsx_files import rows_of_the_table

# A blank line, or what SQL Server puts under the header and after the last row.
_NO_ROW = re.compile(r"[-,;|\s]*$|\(\d+ rows? affected\)|Completion time: ")
_DELIMITERS = ",;\t|"
_NULLS = ["", "NULL", "null", "\\N", "NA", "N/A", "#N/A", "NaN", "nan", "NaT", "None"]


def relation_for(paths: list[Path], db: duckdb.DuckDBPyConnection, copy: Path) -> duckdb.DuckDBPyRelation:
    """One table. Text is first written to `copy`, in UTF-8 and from its header on."""
    path, *others = paths
    if others:
        raise InputError(f"Both {path.name} and {others[0].name} are in {path.parent}. Keep the one that is current.")
    if path.is_dir() or (suffix := path.suffix.lower()) == ".parquet":
        return _read_parquet(db, sorted(path.rglob("*.parquet")) if path.is_dir() else [path])
    if suffix == ".xls":
        raise InputError(f"{path.name} is in Excel's old format. Save it as .xlsx.")
    try:
        delimiter, header = _copy_sheet(path, copy) if suffix == ".xlsx" else _copy_text(path, copy)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} cannot be read to its end: {error}") from None
    # OMOP's vocabulary comes with tabs, and its quote marks are only text.
    with copy.open("rb") as file:
        is_vocabulary = copy.stem == "concept" and delimiter == "\t" and file.read(1) != b'"'
    return read_text(db, copy, header, delimiter, _NULLS, quote="" if is_vocabulary else '"')


def read_text(
    db: duckdb.DuckDBPyConnection, path: Path, header: list[str], delimiter: str, nulls: list[str], quote: str = '"'
) -> duckdb.DuckDBPyRelation:
    """A CSV file with every column as text, so that a code or an id keeps its zeros. Nothing about it is guessed.

    The file is scratch, and is replaced by one in Parquet.
    """
    names = [name.strip() or f"column{place}" for place, name in enumerate(header)]
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"Two columns of {path.stem} have the same heading. Rename one.")
    dialect: dict[str, Any] = {"sep": delimiter, "quotechar": quote, "escapechar": quote, "na_values": nulls}
    rows = db.read_csv(str(path), header=True, auto_detect=False, columns=dict.fromkeys(names, "varchar"), **dialect)
    # Each check of a table reads it again, which costs far less from Parquet.
    rows.write_parquet(str(parsed := path.with_suffix(".parquet")))
    path.unlink()
    return _read_parquet(db, [parsed])


def _read_parquet(db: duckdb.DuckDBPyConnection, parts: list[Path]) -> duckdb.DuckDBPyRelation:
    # DuckDB would take a bracket or a star in a name for a pattern.
    return db.read_parquet([re.sub(r"[\[*?]", r"[\g<0>]", str(part)) for part in parts], union_by_name=True)


def _copy_text(path: Path, copy: Path) -> tuple[str, list[str]]:
    source = cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path  # noqa: SIM115
    with open_text(path.name, source) as text, copy.open("w", encoding="utf-8", newline="\n") as target:
        # Any line end becomes one kind, since files that were joined or edited have several.
        text.reconfigure(newline=None)  # type: ignore[attr-defined]
        lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), HEADER_WITHIN))
        rows = {
            mark: [next(csv.reader([line[: csv.field_size_limit()]], delimiter=mark), []) for line in lines]
            for mark in _DELIMITERS
        }
        delimiter = max(rows, key=lambda mark: _headings(rows[mark][_header_at(rows[mark], path)]))
        start = _header_at(rows[delimiter], path)
        target.writelines(filterfalse(_NO_ROW.match, chain(lines[start:], text)))
    return delimiter, rows[delimiter][start]


def _copy_sheet(path: Path, copy: Path) -> tuple[str, list[str]]:
    with closing(rows_of_the_table(path)) as rows, copy.open("w", encoding="utf-8", newline="") as target:
        first = list(islice(rows, HEADER_WITHIN))
        header = first[start := _header_at(first, path)]
        writer = csv.writer(target, lineterminator="\n")
        for part in (first[start:], rows):
            writer.writerows(_padded(part, len(header)))
    return ",", header


def _padded(rows: Iterator[list[str]] | list[list[str]], width: int) -> Iterator[list[str]]:
    return (row[:width] + [""] * (width - len(row)) for row in rows)


def _header_at(rows: list[list[str]], path: Path) -> int:
    """The place of the header, which may be below a title: the first row with the most headings."""
    if not rows:
        raise InputError(f"{path.name} is empty. Export it again.")
    return max(range(len(rows)), key=lambda place: _headings(rows[place]))


def _headings(row: list[str]) -> int:
    return sum(any(map(str.isalpha, cell)) for cell in row)
