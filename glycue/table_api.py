"""Scoring a table from Python."""

from collections.abc import Collection
from os import PathLike
from typing import Any

from glycue.models.registry import ModelSource
from glycue.settings import hidden_inputs
from glycue.tables.formats import TableSource, is_data_frame
from glycue.tables.layout import Matches
from glycue.tables.matching import ColumnReport
from glycue.tables.predictors import Assumptions
from glycue.tables.problems import ColumnsError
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
    columns: Matches | None = None,
) -> Any:
    """The same rows, with `risk` (or `score`), any grade or band, and `note`.

    A DataFrame gives a DataFrame and a list of dicts a list of dicts. A path or an Arrow table gives an Arrow table.
    """
    scored, _, scores = score_table(table, model, out, sheet, assume, everyone, hidden_inputs(without), columns)
    new = [scores.model.gives, *scores.details, "note"]
    header = scored.header[: -len(new)]
    data = scored.data.set_column(len(scored.header) - 1, "note", as_text(scored.data["note"]))
    if is_data_frame(table):
        own = header[len(header) - len(table.columns) :]
        names = [old if str(old) == now else now for old, now in zip(table.columns, own, strict=True)]
        return table.set_axis(names, axis=1).assign(**{name: data[name].to_numpy() for name in new})
    if isinstance(table, list | tuple):
        renamed = {
            old: now for old, now in zip({k: 0 for row in table for k in row}, header, strict=True) if str(old) != now
        }
        added = data.select(new).to_pylist()
        return [{renamed.get(k, k): v for k, v in row.items()} | own for row, own in zip(table, added, strict=True)]
    return data


def match_columns(
    table: TableSource,
    model: ModelSource,
    *,
    sheet: str | None = None,
    assume: Assumptions | None = None,
    without: Collection[str] | None = None,
    columns: Matches | None = None,
) -> ColumnReport:
    """Which columns `score` reads as what, which it does not, and which it would ask about."""
    try:
        return score_table(table, model, None, sheet, assume, False, hidden_inputs(without), columns)[2].columns
    except ColumnsError as error:
        if not error.columns:
            raise
        return error.columns
