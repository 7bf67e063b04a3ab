"""Completing a record from the FHIR server."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from glycue.ehr.client import FetchError, FhirServer
from glycue.fhir_mappers.medications import unresolved_references
from glycue.fhir_mappers.prefetch import Pending
from glycue.fhir_mappers.record import Record

MOST_PAGES = 100
"""Of one search."""
MOST_MEDICATIONS = 50
_MEDICATION_KEYS = ("medicationRequests", "medicationStatements")


async def complete(record: Record, pending: Mapping[str, Pending], server: FhirServer, seconds: float) -> None:
    """Fetch every pending source at once. Whatever is unfinished at the deadline stays in `record.unread`."""
    if not pending and not unresolved_references(record):
        return
    record.unread |= dict.fromkeys(pending, f"the FHIR server did not finish within {seconds:g} s (fetch_timeout)")
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            searches = {key: group.create_task(_search(record, key, start, server)) for key, start in pending.items()}
            for key in _MEDICATION_KEYS:
                if key in searches:
                    await searches[key]
            for reference in sorted(unresolved_references(record))[:MOST_MEDICATIONS]:
                group.create_task(_medication(record, reference, server))


async def _search(record: Record, key: str, start: Pending, server: FhirServer) -> None:
    link: str | None = start.link
    visited: set[str] = set()
    try:
        while link:
            if link in visited or len(visited) == MOST_PAGES:
                raise FetchError(f"its pages run in a loop, or past {MOST_PAGES}")
            page = record.add(await server.get(link), first_page=start.first_page and not visited)
            if page.problem:
                raise FetchError(page.problem)
            visited.add(link)
            link = page.next_url
    except FetchError as error:
        record.unread[key] = str(error)
    else:
        del record.unread[key]


async def _medication(record: Record, reference: str, server: FhirServer) -> None:
    """A drug that stays unresolved is reported when the chart is read."""
    if "Medication/" in reference:
        with suppress(FetchError):
            record.add(await server.get(reference))
