"""The command `glycue conformance`."""

from pathlib import Path
from typing import Annotated, Any

import typer
lazy from rich.table import Column, Table
lazy from rich.text import Text

from glycue.errors import InputError
lazy from glycue.cli.terminal import console
lazy from glycue.conformance.catalogue import CHECKS
lazy from glycue.conformance.client import Client, Signer
lazy from glycue.conformance.report import JUNIT, CheckStatus, Report, write_junit
lazy from glycue.conformance.requests import read_request
lazy from glycue.conformance.run import run_checks
lazy from glycue.conformance.security import as_origin
lazy from glycue.ehr.private_keys import load_key, write_key_pair
lazy from glycue.files import check_target

_STYLES = {"passed": "green", "FAILED": "bold red", "WARNING": "yellow", "skipped": "dim"}


def _signing(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Signing")


def conformance(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The base address, or that of discovery.")] = None,
    service: Annotated[list[str] | None, typer.Option(metavar="ID", help="Check only this one. Repeatable.")] = None,
    request: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Send this in place of made-up patients. Repeatable.")
    ] = None,
    origin: Annotated[str | None, typer.Option(metavar="URL", help="Check CORS for this browser origin.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Count warnings as failures.")] = False,
    timeout: Annotated[float, typer.Option(min=0.1, max=600, metavar="SECONDS", help="For each answer.")] = 10,
    only_list: Annotated[bool, typer.Option("--list", help="Only print the checks.")] = False,
    key: Annotated[Path | None, _signing("FILE", "Sign calls with this private key: a JWK or PEM.")] = None,
    issuer: Annotated[str | None, _signing("URI", "The iss claim.")] = None,
    kid: Annotated[str | None, _signing("ID", "The key's id. Default: the one in the JWK.")] = None,
    tenant: Annotated[str | None, _signing("ID", "The tenant claim.")] = None,
    jku: Annotated[str | None, _signing("URL", "Where the service can fetch the public key.")] = None,
    audience_base: Annotated[str | None, _signing("URL", "The service's public address, if it is not URL.")] = None,
    new_key: Annotated[Path | None, _signing("FILE", "Only make a test key, and its public JWK Set.")] = None,
) -> None:
    """Check any CDS Hooks service against the specification."""

    if only_list:
        show_checks()
        return
    if new_key and not url:
        public = write_key_pair(new_key)
        print(f"Wrote the private key to {new_key}. Give {public} to the service, then use --key and --issuer.")
        return
    if new_key or not url:
        raise InputError("Give either the URL of a service or --new-key.")
    if not key and any((issuer, kid, tenant, jku, audience_base)):
        raise InputError("The signing options need --key.")
    signer = _signer(key, issuer, kid, tenant, jku) if key else None
    requests = [read_request(path) for path in request or ()]
    origin = as_origin(origin) if origin else None
    if junit:
        check_target(junit, JUNIT, key, *request or ())
    with Client(url, signer, audience_base=audience_base, timeout=timeout) as client:
        report = run_checks(client, service_ids=service or (), requests=requests, origin=origin, strict=strict)
    if junit:
        write_junit(report, junit)
    show_report(report)
    if report.tally()[CheckStatus.FAILED]:
        raise typer.Exit(1)


def _signer(path: Path, issuer: str | None, kid: str | None, tenant: str | None, jku: str | None) -> Signer:

    key, own_kid = load_key(path)
    if not issuer:
        raise InputError("Give --issuer with --key: the name under which the service trusts the key.")
    if not (kid := kid or own_kid):
        raise InputError(f"{path} has no key id. Give --kid.")
    return Signer(key, issuer, kid, tenant, jku)


def show_checks() -> None:
    table = Table(Column("check", no_wrap=True), Column("level", no_wrap=True), "meaning", box=None, pad_edge=False)
    for name, check in CHECKS.items():
        table.add_row(name, check.level, check.meaning)
    console().print(table)


def show_report(report: Report) -> None:

    labels = (Column(heading, no_wrap=True) for heading in ("check", "level", "result"))
    table = Table(*labels, Column("", overflow="fold"), box=None, pad_edge=False)
    for name, result in report.results.items():
        lines = result.notes
        if result.looked:
            lines = [result.check.meaning, *(f"- {note}" for note in lines)]
        table.add_row(name, result.check.level, Text(result.outcome, _STYLES[result.outcome]), Text("\n".join(lines)))
    tally = report.tally()
    console().print(table)
    console().print(
        f"\n{tally[CheckStatus.PASSED]} passed, {tally[CheckStatus.FAILED]} failed, "
        f"{tally[CheckStatus.WARNING]} with warnings, {tally[CheckStatus.SKIPPED]} skipped."
    )
