"""The terminal, and what the commands on tables print to it."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from glycue.cards.detail import printable
lazy from glycue.tables import table
lazy from glycue.tables.predictors import TablePredictors
lazy from glycue.tables.scoring import Scores

_WIDEST = 110


def console() -> Console:
    """A console with markup off, so that text from a record stays text."""
    plain = Console(markup=False, highlight=False, emoji=False)
    plain.width = min(plain.width, _WIDEST)
    return plain


def section(title: str, lines: Iterable[str]) -> None:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row(" -", printable(line))
    if table.row_count:
        console().print(Text(printable(title), "bold"), table, "")


def _say(line: str) -> None:
    """Prints a line unbroken, so that a path can be copied."""
    console().print(printable(line), soft_wrap=True)


def note(line: str) -> None:
    """Prints a line of progress, apart from the output."""
    print(printable(line), file=sys.stderr, flush=True)


def show_scores(scored: table.Table, predictors: TablePredictors, scores: Scores, out: Path) -> None:
    model, results = scores.model, scores.results
    _say(
        f"Wrote {out}: {np.isfinite(results).sum():,} of {len(results):,} rows have a {model.gives} from {model.id}, "
        f"and {(results >= model.threshold).sum():,} reach its threshold of {model.show(model.threshold)}."
    )
    for line in scores.columns.lines():
        _say(line)
    for old, new in zip(predictors.table.header, scored.header, strict=False):
        if old != new:
            _say(f'The column "{old}" is kept as "{new}".')
    for title, notes in ((f"Rows with no {model.gives}", scores.problems), ("Remarks", scores.remarks)):
        counts = sorted(((int(rows.sum()), str(why)) for why, rows in notes.items()), reverse=True)
        section(title, (f"{count:,}: {why}" for count, why in counts))


def show_findings(findings: Sequence[str], written: Iterable[Path], advice: Iterable[str] = ()) -> None:
    section(findings[0], findings[1:])
    _say(f"Wrote {', '.join(map(str, written))}.")
    for line in advice:
        _say(line)


def show_figures(figures: Iterable[Sequence[str]], folder: Path) -> None:
    table = Table("", box=None, pad_edge=False)
    for heading in ("paper or target", "Glycue"):
        table.add_column(heading, justify="right")
    for figure in figures:
        table.add_row(*figure)
    console().print(table, "")
    _say(f"The reports and models are in {folder}.")
