"""Completing a record from the FHIR server."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from glycue.ehr.client import FetchError, FhirServer
from glycue.fhir_mappers.decoding import TOO_DENSE, is_too_dense, without_half_characters
from glycue.fhir_mappers.medications import unresolved_references
from glycue.fhir_mappers.prefetch import Pending
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.sources import SOURCES

MOST_PAGES = 100
"""The most pages of one search."""
MOST_MEDICATIONS = 50


async def complete(
    record: Record, pending: Mapping[str, Pending], references: Iterable[str], server: FhirServer, seconds: float
) -> None:
    """Fetches the searches and references at once. A source unfinished at the deadline stays in `record.unread`."""
    asked: set[str] = set()

    def resolve_medications() -> None:
        for reference in sorted(unresolved_references(record) - asked)[: MOST_MEDICATIONS - len(asked)]:
            asked.add(reference)
            if "Medication/" in reference:
                group.create_task(_read(record, reference, server))

    async def search(key: str) -> None:
        await _search(record, key, pending[key], server)
        if SOURCES[key].resource_type.startswith("Medication"):
            resolve_medications()

    record.unread |= dict.fromkeys(pending, f"the FHIR server did not finish within {seconds:g} s (fetch_timeout)")
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            for key in pending:
                group.create_task(search(key))
            for reference in references:
                group.create_task(_read(record, reference, server))
            resolve_medications()


async def _search(record: Record, key: str, start: Pending, server: FhirServer) -> None:
    link, owed = start
    visited: set[str] = set()
    try:
        while link not in visited and len(visited) < MOST_PAGES:
            visited.add(link)
            page = record.add(await _get(link, server), owed=owed)
            if page.problem:
                raise FetchError(page.problem)
            if not page.next_url:
                del record.unread[key]
                return
            # A link of only a query continues the same search.
            same_search = link.partition("?")[0] if page.next_url.startswith("?") else ""
            link, owed = same_search + page.next_url, page.owed
        raise FetchError(f"its pages run in a loop, or past {MOST_PAGES}")
    except FetchError as error:
        record.unread[key] = str(error)


async def _read(record: Record, reference: str, server: FhirServer) -> None:
    """Fetches one resource, if it can. A drug that stays unresolved is reported when the chart is read."""
    with suppress(FetchError):
        record.add(await _get(reference, server))


async def _get(link: str, server: FhirServer) -> bytes:
    if is_too_dense(json := await server.get(link)):
        raise FetchError(TOO_DENSE)
    return without_half_characters(json)
