"""Completing a record from the FHIR server."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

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
_MOST_JOINED_PAGES = 2
"""Past these, each source has its own search, so that thousands of meter readings cannot hold up an HbA1c."""
_PATIENCE = 1 / 8
"""The share of the deadline for which a stage waits for the one before it."""


class Plan(NamedTuple):
    """How to fetch no more of a record than its answer needs."""

    first: Collection[str]
    """The sources that are always fetched."""
    later: Collection[str]
    """Those that may be needed after them. Any other is skipped."""
    needed: Callable[[], Awaitable[Collection[str]]]
    """The sources that could change the answer, given the record so far."""
    join: Callable[[Collection[str]], list[str]]
    """The links that stand in for these sources of Observations, if any do."""


async def complete(
    record: Record,
    pending: Mapping[str, Pending],
    references: Iterable[str],
    server: FhirServer,
    seconds: float,
    plan: Plan | None = None,
) -> None:
    """Fetches the searches and references: all at once, or in stages by a plan.

    A source unfinished at the deadline stays in `record.unread`. One that the plan spares is in `record.skipped`.
    """
    record.unread |= dict.fromkeys(pending, f"the FHIR server did not finish within {seconds:g} s (fetch_timeout)")
    first = [key for key in pending if not plan or key in plan.first]
    waiting = {key for key in pending if plan and key not in first and key in plan.later}
    record.skipped = frozenset(pending).difference(first)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
            fetching = _Fetching(record, pending, server, group, plan)
            fetching.read(references)
            fetching.search(first)
            fetching.resolve_medications()
            while plan and waiting:
                # A slow search must not use up the time of those that wait behind it.
                is_ready = await fetching.ends_within(seconds * _PATIENCE)
                if not (stage := waiting.intersection(await plan.needed()) if is_ready else set(waiting)):
                    waiting.clear()
                waiting -= stage
                record.skipped -= stage
                fetching.search([key for key in pending if key in stage])
    record.skipped -= waiting
    for key in record.skipped:
        del record.unread[key]


class _Fetching:
    """The requests for one record that are under way."""

    def __init__(
        self,
        record: Record,
        pending: Mapping[str, Pending],
        server: FhirServer,
        group: asyncio.TaskGroup,
        plan: Plan | None,
    ) -> None:
        self._record, self._pending, self._server, self._group, self._plan = record, pending, server, group, plan
        self._tasks: list[asyncio.Task[None]] = []
        self._medications: set[str] = set()

    def search(self, keys: Collection[str]) -> None:
        """Starts the searches of these sources, joined where they can be."""
        fresh = [key for key in keys if SOURCES[key].resource_type == "Observation" and self._pending[key].owed is None]
        if self._plan and fresh and (links := self._plan.join(fresh)):
            self._start(self._search_joined(fresh, links))
            keys = [key for key in keys if key not in fresh]
        for key in keys:
            self._start(self._search_alone(key))

    def read(self, references: Iterable[str]) -> None:
        for reference in references:
            self._start(_read(self._record, reference, self._server))

    def resolve_medications(self) -> None:
        new = sorted(unresolved_references(self._record) - self._medications)
        self._medications.update(new := new[: MOST_MEDICATIONS - len(self._medications)])
        self.read(reference for reference in new if "Medication/" in reference)

    async def ends_within(self, seconds: float) -> bool:
        """Whether every request ends in that time, with any that it starts."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while running := [task for task in self._tasks if not task.done()]:
                    await asyncio.wait(running)
                return True
        return False

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.append(self._group.create_task(work))

    async def _search_alone(self, key: str) -> None:
        if problem := await _search(self._record, self._pending[key], self._server):
            self._record.unread[key] = problem
        else:
            del self._record.unread[key]
        if SOURCES[key].resource_type.startswith("Medication"):
            self.resolve_medications()

    async def _search_joined(self, keys: Collection[str], links: Iterable[str]) -> None:
        """If the server fails any of the links, each source has its own search after all."""
        try:
            async with asyncio.TaskGroup() as group:
                for link in links:
                    group.create_task(_add_pages(self._record, Pending(link), self._server, _MOST_JOINED_PAGES))
        except* FetchError:
            for key in keys:
                self._start(self._search_alone(key))
        else:
            for key in keys:
                del self._record.unread[key]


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
    try:
        await _add_pages(record, start, server, MOST_PAGES)
    except FetchError as error:
        return str(error)
    return None


async def _add_pages(record: Record, start: Pending, server: FhirServer, most: int) -> None:
    link, owed = start
    visited: set[str] = set()
    while link not in visited and len(visited) < most:
        visited.add(link)
        page = await _add(record, link, server, owed)
        if page.problem:
            raise FetchError(page.problem)
        if not page.next_url:
            return
        # A link of only a query continues the same search.
        same_search = link.partition("?")[0] if page.next_url.startswith("?") else ""
        link, owed = same_search + page.next_url, page.owed
    raise FetchError(f"its pages run in a loop, or past {most}")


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
