"""Scoring a table from Python."""

from collections.abc import Collection
from os import PathLike
from typing import Any

from glycue.models.registry import ModelSource
from glycue.settings import hidden_inputs
from glycue.tables.formats import TableSource, is_data_frame
from glycue.tables.predictors import Assumptions
from glycue.tables.scoring import score_table
from glycue.tables.table import as_text


def score(
    table: TableSource,
    model: ModelSource,
    *,
    out: str | PathLike[str] | None = None,
    sheet: str | None = None,
    assume: Assumptions | None = None,
    everyone: bool = False,
    without: Collection[str] | None = None,
) -> Any:
    """The same rows, with `risk` (or `score`) and `note`.

    A DataFrame gives a DataFrame and a list of dicts a list of dicts. A path or an Arrow table gives an Arrow table.
    """
    data = score_table(table, model, out, sheet, assume, everyone, hidden_inputs(without))[0].data
    *header, result, note = data.column_names
    data = data.set_column(len(header) + 1, note, as_text(data[note]))
    if is_data_frame(table):
        own = header[len(header) - len(table.columns) :]
        names = [old if str(old) == new else new for old, new in zip(table.columns, own, strict=True)]
        return table.set_axis(names, axis=1).assign(**{name: data[name].to_numpy() for name in (result, note)})
    if isinstance(table, list | tuple):
        renamed = {
            old: new for old, new in zip({k: 0 for row in table for k in row}, header, strict=True) if str(old) != new
        }
        added = data.select([result, note]).to_pylist()
        return [{renamed.get(k, k): v for k, v in row.items()} | new for row, new in zip(table, added, strict=True)]
    return data
