"""The `glycue` command. Each command imports what it needs when it runs, so that help comes at once."""

import json
import os
import sys
import time
from contextlib import nullcontext, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated
lazy from importlib import metadata

import typer

from glycue.cli import site, workbench
from glycue.cli.conformance import conformance
from glycue.cli.help import Command, Group
from glycue.cli.map import map_codes
from glycue.cli.options import AsOf, Config
from glycue.cli.score import score
from glycue.cli.screen import screen
from glycue.cli.signals import cleaning_up_when_stopped
from glycue.errors import GlycueError
lazy from glycue import api
lazy from glycue.cds.server import run
lazy from glycue.cli.display import show_assessment, show_card, show_model, show_models
lazy from glycue.cli.terminal import console
lazy from glycue.demo import DEMO_DAY, PATIENTS
lazy from glycue.demo.clinic import clinic
lazy from glycue.models.registry import built_in_ids, load_model
lazy from glycue.settings import CONFIG_VARIABLE, load_settings

app = typer.Typer(
    cls=Group,
    help="Find undiagnosed prediabetes and diabetes in FHIR records.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can print local variables, which here hold patient data.
    pretty_exceptions_enable=False,
)

_VERSION = typer.Option("--version", is_eager=True, help="Print the version.")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    if version:
        print(f"glycue {metadata.version('glycue')}")
        raise typer.Exit


@app.command(cls=Command)
def demo(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Default: any free port.", show_default=False)
    ] = 0,
    stay: Annotated[
        bool | None,
        typer.Option("--stay/--once", help="Keep the EHR running. Default: in a terminal, or with --port."),
    ] = None,
) -> None:
    """Print the cards of a few made-up patients, then run a stand-in EHR to try everything in."""

    console().print(f"Opening the charts of made-up patients, as on {DEMO_DAY}.")
    with clinic() as (ehr, settings):
        for patient in PATIENTS:
            console().print(f"\n{ehr.records.name(patient)}", style="bold")
            for card in (cards := ehr.workstation.cards(patient)):
                show_card(card)
            if not cards:
                why = api.assess(ehr.workstation.hook_request(patient), settings=settings).reasons[0]
                console().print(f"No card. {why}")
    is_awaited = bool(port) or (sys.stdin.isatty() and sys.stdout.isatty())
    if not (is_awaited if stay is None else stay):
        console().print("\nTo try the cards, the app and the monitor in a browser, run `glycue demo --stay`.")
        return
    # A clinic of its own, so that the monitor starts from nothing.
    with clinic(port) as (ehr, _), suppress(KeyboardInterrupt):
        console().print(
            f"\nOpen {ehr.address}/ for a stand-in EHR with these patients. Ctrl+C stops it.", soft_wrap=True
        )
        while True:
            time.sleep(1)


@app.command(cls=Command)
def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="Processes.")] = 1,
    config: Config = None,
    as_of: AsOf = None,
) -> None:
    """Run the CDS Hooks service."""

    # Each worker reads its own settings.
    if config:
        os.environ[CONFIG_VARIABLE] = str(config)
    if as_of:
        os.environ["GLYCUE_AS_OF"] = as_of.date().isoformat()
    run(host, port, workers)


@app.command(cls=Command)
def assess(
    file: Annotated[Path, typer.Argument(help="A FHIR Bundle or a saved hook request (.json or .json.gz).")],
    as_of: AsOf = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="Use only this model: an id or a file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: Config = None,
) -> None:
    """Screen one patient, and say why."""

    assessment = api.assess(file, as_of=as_of, model=model, settings=load_settings(config))
    if as_json:
        print(json.dumps(assessment.to_dict(), indent=2))
    else:
        show_assessment(assessment)


@app.command(cls=Command)
def models(
    model: Annotated[str | None, typer.Argument(metavar="[ID]", help="An id or a model file.")] = None,
) -> None:
    """Say which model to use and list them all, or describe one."""

    if model:
        show_model(load_model(model))
    else:
        show_models([load_model(model_id) for model_id in built_in_ids()])


_ON_TABLES = (score, workbench.validate, workbench.recalibrate, workbench.fit, workbench.reproduce)
app.command(cls=Command)(screen)
app.command("map", cls=Command)(map_codes)
for _command in (site.check, site.explain, site.purge, conformance, *_ON_TABLES):
    app.command(cls=Command)(_command)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # Output sent to a file on Windows is in a code page that lacks some characters.
        sys.stdout.reconfigure(errors="replace")
    try:
        # The server has its own way to stop.
        with nullcontext() if sys.argv[1:2] == ["serve"] else cleaning_up_when_stopped():
            app()
    except (GlycueError, OSError) as error:
        sys.exit(f"glycue: {error}")
