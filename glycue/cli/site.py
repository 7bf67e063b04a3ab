"""`glycue check`, `explain` and `purge`: looking after a running service."""

from pathlib import Path
from typing import Annotated, Any
lazy import json
lazy from contextlib import closing
lazy from datetime import date, timedelta

import typer

from glycue.cli.options import Config
from glycue.errors import InputError
lazy from glycue.cli.check import run_check
lazy from glycue.cli.display import show_record
lazy from glycue.cli.terminal import section
lazy from glycue.settings import load_settings
lazy from glycue.store import outcomes, records
lazy from glycue.store.database import Database

_NOT_KEPT_BY_A_RUN: dict[str, Any] = {"summary": None, "reasons": [], "predictors": {}, "missing": [], "unread": {}}


def check(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: the one in GLYCUE_CONFIG.")] = None,
    config: Config = None,
) -> None:
    """Check the settings, the keys and the database, and print what to enter in the EHR."""

    if not run_check(load_settings(file or config)):
        raise typer.Exit(1)


def explain(
    uuid: Annotated[str, typer.Argument(help="Of a card.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: Config = None,
) -> None:
    """Say why a card was shown, and what the test found, from the store."""

    uuid = uuid.strip().lower()
    with closing(Database.existing(load_settings(config).database)) as database:
        found = database.transact(lambda connection: records.find(connection, uuid))
        outcome = database.transact(lambda connection: outcomes.following(connection, uuid))
    if not found:
        raise InputError(f"No card has that uuid in the store ({database}). It may have been purged.")
    if as_json:
        print(json.dumps(found | {"outcome": outcome}, indent=2, default=lambda moment: moment.isoformat()))
        return
    show_record(_NOT_KEPT_BY_A_RUN | found)
    if outcome:
        result = f"HbA1c {outcome['hba1c']:.1f}% on {outcome['drawn_on']}, in the {outcome['range']} range"
        elsewhere = [f"It counts once, for the assessment {outcome['assessment']}"] * (outcome["assessment"] != uuid)
        section("Outcome", [result, *elsewhere])


def purge(
    older_than: Annotated[int, typer.Option(metavar="DAYS", min=0, max=36500, help="Delete what is older than this.")],
    config: Config = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm 0 days, which takes today too.")] = False,
) -> None:
    """Delete old assessments with their outcomes, but for those whose answer still keeps a card quiet."""

    settings = load_settings(config)
    with closing(Database.existing(settings.database)) as database:
        if not (older_than or yes):
            raise InputError(
                f"That would delete even today's assessments from the store ({database}). To do so, add --yes."
            )
        count = records.purge(database, timedelta(older_than), settings.quiet_days, settings.as_of or date.today())
        print(f"Deleted {count:,} assessments from the store ({database}). Answers that still hold were kept.")
