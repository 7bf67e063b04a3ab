"""Options that commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from glycue.errors import InputError
lazy from glycue.settings import Settings


def _column(meaning: str) -> object:
    return typer.Option(metavar="COLUMN", help=meaning, rich_help_panel="From a table")


def _nhanes(meaning: str, *names: str, metavar: str | None = None) -> object:
    return typer.Option(*names, metavar=metavar, help=meaning, rich_help_panel="From NHANES")


AsOf = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Read records as on this day. Default: today."),
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Queries = Annotated[Path | None, typer.Option(metavar="FILE", help="For other tables: a TOML file of SQL queries.")]
Table = Annotated[Path | None, typer.Argument(metavar="[TABLE]", help="CSV, xlsx or Parquet, with an outcome.")]
Outcome = Annotated[str | None, _column("Yes or no. Default: the column outcome, or else an HbA1c of 5.7% or more.")]
Diabetes = Annotated[str | None, _column("Yes or no, for diabetes alone. Default: an HbA1c of 6.5% or more.")]
Weights = Annotated[str | None, _column("Sampling weights.")]
Strata = Annotated[str | None, _column("A survey's strata.")]
Clusters = Annotated[str | None, _column("A survey's sampling units, or the patient where each has several rows.")]
Sites = Annotated[str | None, _column("Each person's site. A recipe is then also judged on each site held out.")]
FollowUp = Annotated[str | None, _column("Years until the outcome, or else until the last contact.")]
Horizon = Annotated[
    float | None,
    typer.Option(metavar="YEARS", help="With --follow-up: count the outcome by then.", rich_help_panel="From a table"),
]
ChineseCohort = Annotated[Path | None, typer.Option(metavar="FILE", help="For Beijing and Guangzhou: docs/papers.md.")]
Nhanes = Annotated[Path | None, _nhanes("A folder of CDC's files. Default: download them once.", metavar="DIR")]
Cycles = Annotated[str | None, _nhanes("Such as 2015-2016,2017-2020.", metavar="LIST")]
Cohort = Annotated[str | None, _nhanes("screening, or a paper's: see docs/nhanes.md.", metavar="NAME")]
Unweighted = Annotated[bool, _nhanes("Take it for a simple sample.", "--unweighted")]

Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook with several tables.")]
Assume = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Take this where a predictor is unknown. Repeatable.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="HEADING=NAME", help='Read it as that predictor, or "ignore" it. Repeatable.'),
]
Everyone = Annotated[bool, typer.Option("--everyone", help="Include people outside the model's population.")]
Without = Annotated[str, typer.Option(metavar="LIST", help="Predictors to hide from the model.", show_default=False)]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same figures.")]
Repeats = Annotated[int, typer.Option(metavar="N", help="Bootstrap samples.")]
ModelFile = Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Default: NAME-report.html beside the model file.")]
Predicts = Annotated[str | None, typer.Option(metavar="TEXT", help='Completes "47% risk of ..." on a card.')]
NewId = Annotated[str | None, typer.Option("--id", metavar="ID", help="Of the new model.")]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    split = [text.partition("=") for text in given or ()]
    if not all(equals for _, equals, _ in split):
        raise InputError(f"{option} takes NAME=VALUE.")
    found = {name.strip(): value.strip() for name, _, value in split}
    if len(found) < len(split):
        raise InputError(f"{option} names one thing twice. Give each once.")
    return found


def matches(given: list[str] | None) -> dict[str, str]:
    """What --column says. A heading may itself hold an equals sign."""
    split = [text.rpartition("=") for text in given or ()]
    if not all(heading and name for heading, _, name in split):
        raise InputError('--column takes HEADING=NAME, as in --column "Wt=weight (lb)" or --column "Alt=ignore".')
    return {heading.strip(): name.strip() for heading, _, name in split}


def hidden(without: str, settings: Settings) -> list[str]:
    """The predictors to hide from a model: those listed, and race if the site's settings turn it off."""
    return list(dict.fromkeys([*items(without), *settings.unused_predictors]))


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
