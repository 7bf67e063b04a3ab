"""`glycue score`."""

from pathlib import Path
from typing import Annotated

import typer

from glycue.cli import options
lazy from glycue.cli.terminal import show_scores
lazy from glycue.settings import load_settings
lazy from glycue.tables.scoring import score_table


def score(
    table: Annotated[Path, typer.Argument(help="CSV, xlsx or Parquet.")],
    model: Annotated[str, typer.Option(metavar="ID", help="An id or a model file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv, .xlsx or .parquet.")],
    sheet: options.Sheet = None,
    column: options.Columns = None,
    assume: options.Assume = None,
    everyone: options.Everyone = False,
    without: options.Without = "",
) -> None:
    """Add a risk to each row of a table."""

    assumed, hidden = options.pairs("--assume", assume), options.hidden(without, load_settings())
    show_scores(*score_table(table, model, out, sheet, assumed, everyone, hidden, options.matches(column)), out)
