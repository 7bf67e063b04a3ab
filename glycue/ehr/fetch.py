"""Completing a record from the FHIR server."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from glycue.chart.terminology import Terminology
from glycue.ehr.client import FetchError, FhirServer
from glycue.fhir_mappers.decoding import TOO_DENSE, is_too_dense, without_half_characters
from glycue.fhir_mappers.medications import unresolved_references
from glycue.fhir_mappers.observations import tests_of_blood_sugar
from glycue.fhir_mappers.prefetch import Pending
from glycue.fhir_mappers.record import Page, Record
from glycue.fhir_mappers.sources import SOURCES, Further
from glycue.thread_pool import without_stalling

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
        if problem := await _search(record, pending[key], server):
            record.unread[key] = problem
        else:
            del record.unread[key]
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


async def search_further(
    record: Record, further: Further, terminology: Terminology, server: FhirServer, seconds: float
) -> None:
    """Fetches all of it at once. What fails or is unfinished at the deadline costs only a claim to have looked."""
    labs, unfinished = Record(), {further.labs, *further.earlier_records}

    async def search(into: Record, link: str) -> None:
        if not await _search(into, Pending(link), server):
            unfinished.discard(link)

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            group.create_task(search(labs, further.labs))
            for link in (*further.earlier_records, *further.encounters):
                group.create_task(search(record, link))
    record.adopt(await without_stalling(labs.size, lambda: list(tests_of_blood_sugar(labs, terminology))))
    record.has_all_labs = further.labs not in unfinished and "hba1c" not in labs.withheld
    record.has_earlier_records = unfinished.isdisjoint(further.earlier_records)


async def _search(record: Record, start: Pending, server: FhirServer) -> str | None:
    """Adds every page of a search to the record. Returns why it could not."""
    link, owed = start
    visited: set[str] = set()
    try:
        while link not in visited and len(visited) < MOST_PAGES:
            visited.add(link)
            page = await _add(record, link, server, owed)
            if page.problem:
                raise FetchError(page.problem)
            if not page.next_url:
                return None
            # A link of only a query continues the same search.
            same_search = link.partition("?")[0] if page.next_url.startswith("?") else ""
            link, owed = same_search + page.next_url, page.owed
        raise FetchError(f"its pages run in a loop, or past {MOST_PAGES}")
    except FetchError as error:
        return str(error)


async def _read(record: Record, reference: str, server: FhirServer) -> None:
    """Fetches one resource, if it can. A drug that stays unresolved is reported when the chart is read."""
    with suppress(FetchError):
        await _add(record, reference, server)


async def _add(record: Record, link: str, server: FhirServer, owed: int | None = None) -> Page:
    """Fetches one page into the record. It is decoded apart, since a thread cannot be stopped at the deadline."""
    json, part = await server.get(link), record.blank()

    def decode() -> Page:
        if is_too_dense(json):
            raise FetchError(TOO_DENSE)
        return part.add(without_half_characters(json), owed=owed)

    page = await without_stalling(len(json), decode)
    if problem := record.merge(part):
        raise FetchError(problem)
    return page
