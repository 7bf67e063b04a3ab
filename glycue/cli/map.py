"""The command `glycue map`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from glycue.cli.options import Config, Queries
from glycue.errors import InputError
lazy from glycue.cli.terminal import show_findings
lazy from glycue.files import check_target
lazy from glycue.mapping.settings_file import PROPOSALS
lazy from glycue.population.job import Choices, map_export
lazy from glycue.settings import CONFIG_VARIABLE, load_settings


def map_codes(
    source: Annotated[str, typer.Argument(help="A folder of FHIR, OMOP or long tables, or a PostgreSQL address.")],
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The settings file to write.")],
    queries: Queries = None,
    config: Config = None,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="Processes. Default: one a core.")] = None,
) -> None:
    """Find a site's own codes that matter, and propose local_codes for them."""

    if source.lower().startswith(("http://", "https://")):
        raise InputError("glycue map reads files. Run glycue screen on the server, and give the export that it saves.")
    in_force = config or os.environ.get(CONFIG_VARIABLE)
    check_target(out, PROPOSALS, queries, Path(in_force) if in_force else None)
    findings = map_export(source, out, load_settings(config), Choices(queries=queries, workers=workers))
    use = f"add it to the end of {in_force}" if in_force else f"give it to glycue screen or serve as --config {out}"
    show_findings(findings, [out], [f"Check each proposal against the evidence above it, and then {use}."])
