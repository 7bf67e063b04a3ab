"""Running the queries in PostgreSQL, which is only ever read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from psycopg import Connection
lazy from psycopg.sql import Identifier

from glycue.errors import InputError, MissingExtraError

_TABLES = """
select table_name, table_schema from information_schema.tables
where table_schema not in ('pg_catalog', 'information_schema') order by table_schema
"""


@contextmanager
def reading(address: str) -> Iterator[Connection[Any]]:
    """A connection with one read-only transaction, so that all the tables are of one moment."""
    try:
        import psycopg
    except ImportError:
        raise MissingExtraError("postgres") from None
    try:
        psycopg.conninfo.conninfo_to_dict(address)
    except psycopg.Error:
        # Its message would quote the password.
        raise InputError("That is no PostgreSQL address. Write postgresql://USER@HOST/DATABASE.") from None
    try:
        with psycopg.connect(address, connect_timeout=30, client_encoding="utf8") as connection:
            connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute("set local datestyle = iso")
            yield connection
    except psycopg.Error as error:
        raise InputError(f"The database cannot be read: {error}") from None


def find_tables(connection: Connection[Any], wanted: tuple[str, ...]) -> set[str]:
    """The tables that a query can name. The schema of a `wanted` one is put on the search path, if only one has it."""

    tables = connection.execute(_TABLES).fetchall()
    [(path,)] = connection.execute("select cast(current_schemas(false) as text[])").fetchall()
    for name in wanted:
        homes = [schema for table, schema in tables if table == name]
        if len(homes) > 1 and set(homes).isdisjoint(path):
            raise InputError(
                f"The schemas {', '.join(homes)} each have a table {name}. "
                f"Choose one, by ending the address with ?options=-csearch_path%3D{homes[0]}"
            )
        path += homes * set(homes).isdisjoint(path)
    quoted = ", ".join(Identifier(schema).as_string(connection) for schema in path)
    connection.execute("select set_config('search_path', %s, true)", [quoted])
    return {table for table, schema in tables if schema in path}


def copy_out(connection: Connection[Any], query: str, target: Path) -> list[str]:
    """Saves the rows of a query as CSV, and returns its columns."""
    # A prepared statement can be only one, so the text cannot end the transaction and then write.
    found = connection.execute(f"select * from (\n{query}\n) given limit 0".encode(), prepare=True)
    statement = f"copy (\n{query}\n) to stdout (format csv, header)".encode()
    with connection.cursor().copy(statement) as rows, target.open("wb") as file:
        file.writelines(rows)
    return [column.name for column in found.description or ()]
