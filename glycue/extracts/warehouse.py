"""Opening a source of long tables, so that DuckDB has a view of each of Glycue's tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from glycue.errors import InputError
from glycue.extracts import postgres
from glycue.extracts.files import read_text, relation_for
from glycue.extracts.queries import OMOP_REQUIRED, POSTGRESQL, built_in_queries, is_omop, tables_in

Relation = duckdb.DuckDBPyRelation
_SETTINGS: dict[str, Any] = {
    "memory_limit": "800MB",
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}
_LINE = re.compile(r"Line: (\d+)")


@contextmanager
def opened(
    source: str, queries: dict[str, str] | None, scratch: Path
) -> Iterator[tuple[duckdb.DuckDBPyConnection, dict[str, Relation]]]:
    """A connection and the tables as their queries give them. DuckDB's errors become the user's."""
    with duckdb.connect(config=_SETTINGS | {"temp_directory": str(scratch / "spill")}) as db:
        db.execute("set enable_progress_bar = false")
        read = _from_postgres if source.startswith(POSTGRESQL) else _from_files
        try:
            yield db, read(source, queries, db, scratch)
        except duckdb.Error as error:
            raise InputError(_in_words(error, scratch)) from None


def _from_postgres(
    address: str, queries: dict[str, str] | None, db: duckdb.DuckDBPyConnection, scratch: Path
) -> dict[str, Relation]:
    tables = {}
    with postgres.reading(address) as connection:
        queries = queries or built_in_queries(postgres.find_tables(connection, OMOP_REQUIRED), "The database")
        for name, query in queries.items():
            header = postgres.copy_out(connection, query, copy := scratch / f"{name}.csv")
            tables[name] = read_text(db, copy, header, ",", [""])
    return tables


def _from_files(
    folder: str, own: dict[str, str] | None, db: duckdb.DuckDBPyConnection, scratch: Path
) -> dict[str, Relation]:
    found = tables_in(Path(folder))
    queries = own or built_in_queries(found, folder)
    text = " ".join(queries.values()).lower()
    for name in (name for name in found if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)):
        table = relation_for(found[name], db, scratch / f"{name}.csv")
        (_with_whole_ids(table) if is_omop(found) else table).create_view(name)
    tables = {}
    for name, query in queries.items():
        try:
            if [each.type for each in db.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise InputError(f"The query for {name} must be one select.")
            tables[name] = db.sql(query)
        except duckdb.Error as error:
            hint = (
                f"The tables in {folder} are {', '.join(found)}, and the columns of a CSV file are text."
                if own
                else "An OMOP table needs all its columns. Add any that it lacks, even if it is empty."
            )
            raise InputError(f"The query for {name} failed: {error}\n{hint}") from None
    return tables


def _with_whole_ids(table: Relation) -> Relation:
    """The table without the ".0" that pandas gives a column of whole numbers with gaps, which would join nothing."""
    mended = {
        name: f"regexp_replace({quoted(name)}, '\\.0$', '')" if kind == "VARCHAR" else f"cast({quoted(name)} as bigint)"
        for name, kind in zip(table.columns, map(str, table.types), strict=True)
        if name.lower().endswith(("_id", "_of_birth")) and kind in ("VARCHAR", "DOUBLE")
    }
    # An empty column of text has no type of its own.
    texts = (name for name in table.columns if name.lower().endswith("_source_value"))
    mended |= {name: f"cast({quoted(name)} as varchar)" for name in texts}
    return table.project(", ".join(f"{mended.get(name, quoted(name))} as {quoted(name)}" for name in table.columns))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _in_words(error: duckdb.Error, scratch: Path) -> str:
    """DuckDB's error. Its advice about CSV is for programmers, and quotes the patient's row."""
    line, file = _LINE.search(str(error)), re.search(rf"{re.escape(str(scratch))}.([^\n]*)\.csv", str(error))
    if line and file:
        return (
            f"Row {line[1]} of {file[1]}, counting from its header, does not have the header's columns. "
            "Look for a stray quote or separator, or a file that was cut short."
        )
    return f"The tables cannot be read: {error}"
