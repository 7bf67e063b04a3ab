"""Parquet, whose columns keep their types."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from glycue.errors import InputError
from glycue.tables.table import Table, check_size


def read_parquet(path: Path) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
            return Table(path.name, file.read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is not a Parquet file: {error}") from None


def write_parquet(table: Table, path: Path) -> None:
    """Readers of Parquet need distinct headings, so a repeated one is numbered by its place."""
    header = table.header
    names = [name if header.index(name) == place else f"{name}_{place + 1}" for place, name in enumerate(header)]
    pq.write_table(table.data if names == header else table.data.rename_columns(names), path)
