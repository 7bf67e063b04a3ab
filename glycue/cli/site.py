"""`glycue check`, `explain` and `purge`: looking after a running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glycue.cli.options import Config
from glycue.errors import InputError, StoreError

if TYPE_CHECKING:
    from glycue.settings import Settings
    from glycue.store.database import Database


def check(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: the one in GLYCUE_CONFIG.")] = None,
    config: Config = None,
) -> None:
    """Check the settings, the keys and the database, and print what to enter in the EHR."""
    from glycue.cli.check import run_check
    from glycue.settings import load_settings

    if not run_check(load_settings(file or config)):
        raise typer.Exit(1)


def explain(
    uuid: Annotated[str, typer.Argument(help="Of a card.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: Config = None,
) -> None:
    """Say why a card was shown, and what the test found, from the store."""
    import json
    from contextlib import closing

    from glycue.cli.display import show_record
    from glycue.cli.terminal import section
    from glycue.settings import load_settings
    from glycue.store import outcomes, records

    uuid = uuid.strip().lower()
    with closing(existing_store(load_settings(config))) as database:
        found = database.transact(lambda connection: records.find(connection, uuid))
        outcome = database.transact(lambda connection: outcomes.following(connection, uuid))
    if not found:
        raise InputError(f"No card has that uuid in the store ({database}). It may have been purged.")
    if as_json:
        print(json.dumps(found | {"outcome": outcome}, indent=2, default=lambda moment: moment.isoformat()))
        return
    show_record(found)
    if outcome:
        result = f"HbA1c {outcome['hba1c']:.1f}% on {outcome['drawn_on']}, in the {outcome['range']} range"
        elsewhere = [f"It counts once, for the assessment {outcome['assessment']}"] * (outcome["assessment"] != uuid)
        section("Outcome", [result, *elsewhere])


def purge(
    older_than: Annotated[int, typer.Option(metavar="DAYS", min=0, max=36500, help="Delete what is older than this.")],
    config: Config = None,
) -> None:
    """Delete old assessments, with their outcomes and the answers to their cards."""
    from contextlib import closing
    from datetime import timedelta

    from glycue.settings import load_settings
    from glycue.store import records

    with closing(existing_store(load_settings(config))) as database:
        print(f"Deleted {records.purge(database, timedelta(older_than)):,} assessments from the store ({database}).")


def existing_store(settings: "Settings") -> "Database":
    from glycue.store.database import Database

    # Under another user, or without the service's settings, an empty one would be made and found to hold nothing.
    if not (database := Database(settings.database)).may_exist():
        raise StoreError(f"There is no store ({database}). Run this as the service's user, and with its settings.")
    return database
