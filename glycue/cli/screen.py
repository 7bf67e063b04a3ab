"""The command `glycue screen`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from glycue.cli.options import AsOf, Config, Queries
from glycue.errors import InputError
lazy from glycue.cli.terminal import note, show_findings
lazy from glycue.ehr.bulk_download import download_export
lazy from glycue.ehr.bulk_export import ExportAddress
lazy from glycue.ehr.bulk_session import Credentials
lazy from glycue.ehr.issuers import Caller
lazy from glycue.ehr.private_keys import load_key
lazy from glycue.fhir_mappers.decoding import TYPES_READ
lazy from glycue.pipeline import Pipeline
lazy from glycue.population.fhir.groups import GROUPS
lazy from glycue.population.groups import check_groups
lazy from glycue.population.job import Choices, screen_export
lazy from glycue.screening.quiet import Shown
lazy from glycue.settings import Settings, load_settings
lazy from glycue.store import records
lazy from glycue.store.database import Database


def _option(panel: str, meaning: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=meaning, rich_help_panel=panel, **more)


_LIST, _SERVER, _TABLE, _ENGINE = "The worklist", "From a server", "For validation", "Where it runs"
_STORE = "With the service's store"


def screen(
    source: Annotated[
        str, typer.Argument(help="A folder of FHIR, OMOP or long tables; a Bulk FHIR or PostgreSQL address.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="A folder for the results.")],
    queries: Queries = None,
    as_of: AsOf = None,
    config: Config = None,
    accept_errors: Annotated[bool, typer.Option("--accept-errors", help="Go on despite the export's errors.")] = False,
    capacity: Annotated[int | None, _option(_LIST, "List only the most urgent.", metavar="N", min=1)] = None,
    by: Annotated[
        list[str] | None, _option(_LIST, "Also count cards by this, such as language. Repeatable.", metavar="COLUMN")
    ] = None,
    ehr: Annotated[
        str | None, _option(_STORE, "Its FHIR base: leave out who declined there, and record the run.", metavar="URL")
    ] = None,
    tenant: Annotated[
        str, _option(_STORE, "Of that EHR, if its tokens name one.", metavar="ID", show_default=False)
    ] = "",
    new_ehr: Annotated[bool, _option(_STORE, "The store has nothing from that EHR yet.", "--new-ehr")] = False,
    record_number: Annotated[str | None, _option(_LIST, "Its identifier system.", metavar="SYSTEM")] = None,
    client_id: Annotated[str | None, _option(_SERVER, "As registered there.", metavar="ID")] = None,
    key: Annotated[Path | None, _option(_SERVER, "The private key, as a JWK or PEM.", metavar="FILE")] = None,
    kid: Annotated[str | None, _option(_SERVER, "Its id. Default: the JWK's own.", metavar="ID")] = None,
    scope: Annotated[
        str | None, _option(_SERVER, "Default: system/TYPE.read for each type asked for.", metavar="LIST")
    ] = None,
    token_url: Annotated[str | None, _option(_SERVER, "Default: from its SMART configuration.", metavar="URL")] = None,
    validation_table: Annotated[bool, _option(_TABLE, "Also write validation.csv.", "--validation-table")] = False,
    same_draw: Annotated[bool, _option(_TABLE, "Keep the labs drawn with the HbA1c.", "--same-draw")] = False,
    workers: Annotated[int | None, _option(_ENGINE, "Processes. Default: one a core.", metavar="N", min=1)] = None,
    scheduler: Annotated[str | None, _option(_ENGINE, "Of a Dask cluster.", metavar="ADDRESS")] = None,
    work: Annotated[
        str | None, _option(_ENGINE, "A folder that all workers reach. Default: --out.", metavar="DIR")
    ] = None,
) -> None:
    """Screen everyone in a FHIR export or a warehouse extract, and write a ranked worklist."""

    # Mistakes are found before an export that can take hours.
    Pipeline(settings := load_settings(config))
    if same_draw and not validation_table:
        raise InputError("--same-draw applies only to --validation-table.")
    if (tenant or new_ehr) and not ehr:
        raise InputError("--tenant and --new-ehr apply only with --ehr.")
    name, answers = _in_the_store(ehr, tenant, settings, is_new=new_ehr) if ehr else (None, {})
    download = None
    if source.lower().startswith(("http://", "https://")):
        check_groups(by or (), GROUPS)
        download = partial(_download, source, out / "export", client_id, key, kid, scope, token_url)
        source = str(out / "export")
    elif client_id or key or kid or scope or token_url:
        raise InputError(
            "--client-id, --key and the like apply only to a server, and SOURCE is not the address of one."
        )
    choices = Choices(
        as_of=as_of.date() if as_of else None,
        queries=queries,
        capacity=capacity,
        by=tuple(by or ()),
        record_number_system=record_number,
        answers=answers,
        validation_table=validation_table,
        same_draw=same_draw,
        accept_errors=accept_errors,
        scheduler=scheduler,
        workers=workers,
        work=work,
        ehr=name,
    )
    written = ["worklist.xlsx", "worklist.csv", "follow-up.csv", "summary.html"] + ["validation.csv"] * validation_table
    show_findings(screen_export(source, out, settings, choices, download), [out / name for name in written])


def _in_the_store(base: str, tenant: str, settings: Settings, *, is_new: bool) -> tuple[str, dict[str, list[Shown]]]:
    """That EHR's name there, and the answers to its cards."""

    listed = [*settings.fhir_servers, *(server for issuer in settings.issuers for server in issuer.fhir_servers)]
    ehr = Caller(listed, tenant=tenant).ehr(base)
    with closing((Database if is_new else Database.existing)(settings.database)) as database:
        answers = database.transact(lambda connection: records.answered_in(connection, ehr))
    if answers is None and not is_new:
        raise InputError(
            f"The store ({database}) has no call from {base}. Give the address as in fhir_servers, with the service's "
            "settings, and --tenant if that EHR's tokens name one. If it has never called, add --new-ehr."
        )
    return ehr, answers or {}


def _download(
    url: str,
    folder: Path,
    client_id: str | None,
    key: Path | None,
    kid: str | None,
    scope: str | None,
    token_url: str | None,
) -> None:

    # Reports are huge, and few hold a result that is not also an Observation of its own.
    types, credentials = TYPES_READ - {"OperationOutcome", "DiagnosticReport"}, None
    if client_id or key:
        private, own_kid = load_key(key) if key else (None, None)
        if not (client_id and private and (kid := kid or own_kid)):
            raise InputError("To sign in, give --client-id and --key, and --kid unless the key's file has one.")
        credentials = Credentials(client_id, private, kid, scope, token_url)
    download_export(ExportAddress.of(url), types, credentials, folder, note)
