"""Parquet, whose columns keep their types."""

from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from glycue.errors import InputError
from glycue.tables.table import Table, check_size


def read_parquet(name: str, source: Path | BinaryIO) -> Table:
    try:
        with pq.ParquetFile(source) as file:
            check_size(name, file.metadata.num_rows, file.metadata.num_columns)
            return Table(name, file.read())
    except MemoryError:
        raise InputError(f"{name} is too large once unpacked. Split it.") from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet file: {error}") from None


def write_parquet(table: Table, target: Path | BinaryIO) -> None:
    """Readers of Parquet need distinct headings, so a repeated one is numbered by its place."""
    header = table.header
    names = [name if header.index(name) == place else f"{name}_{place + 1}" for place, name in enumerate(header)]
    pq.write_table(table.data if names == header else table.data.rename_columns(names), target)
