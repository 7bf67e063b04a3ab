"""One patient's resources, gathered from Bundles and pages, and what is known to be missing from them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count, repeat
from typing import NamedTuple, cast

from glycue.chart.code_systems import each
from glycue.chart.facts import ANYTHING, NO_ID, Ignored
from glycue.chart.notes import SetAside
from glycue.fhir_mappers.decoding import (
    TYPES_READ,
    UNREADABLE,
    Copy,
    DecodedOutline,
    EntriesAsJson,
    Entry,
    Json,
    Origin,
    Outline,
    decode_entry,
    decode_outline,
    is_misspelt,
    newest,
    read_outline,
    salvage,
)
from glycue.fhir_mappers.outcomes import EHR_ERROR, why_incomplete, withheld_sources
from glycue.fhir_mappers.resources import LONGEST_ADDRESS, AnyResource, OperationOutcome, Resource, id_in
from glycue.fhir_mappers.sources import SOURCES, part_of_record

TRUNCATED = "it holds only some of its matches"
_NOT_FHIR = "it is not a FHIR resource"
_DEEPEST_BUNDLE = 3
MOST_ENTRIES = 200_000
TOO_MANY = f"the record has over {MOST_ENTRIES:,} entries"


class Page(NamedTuple):
    """What one answer says about the rest of its search."""

    next_url: str | None = None
    problem: str | None = None
    owed: int = 0
    """How many entries of its total are still to come."""
    about: str | None = None
    """The type of a lone resource, or the one that a Bundle says it searched for."""


class Record:
    """One patient's FHIR resources."""

    def __init__(self, asked: Collection[str] | None = None) -> None:
        """`asked` are the prefetch keys of the searches that bring it. Without them, it is a whole record."""
        self._asked, self.is_searched = asked or SOURCES, asked is not None
        self.unread: dict[str, str] = {}
        """By prefetch key, why a source could not be read in full."""
        self.withheld: dict[str, str] = {}
        """The same, for those whose search ended well but which the EHR says that it left out."""
        self.skipped: frozenset[str] = frozenset()
        """The sources that were not asked for, since they could not change the answer."""
        self.has_all_labs = self.has_earlier_records = not self.is_searched
        """Whether it has more than searches by code and by one patient id bring."""
        self.malformed: list[Ignored] = []
        self.size = 0
        """The bytes of JSON taken in."""
        self._entries = 0
        self._copies: defaultdict[type, dict[object, list[Copy]]] = defaultdict(dict)
        self._by_full_url: dict[str, Resource] = {}

    def add(self, json: Json, *, owed: int | None = None, depth: int = 0) -> Page:
        """Take in a Bundle or a resource. One bad entry costs that entry alone.

        `owed` is that of the page before, if there was one.
        """
        if depth > _DEEPEST_BUNDLE:
            return Page(problem="its Bundles are nested too deeply")
        self.size += len(json)
        try:
            outline = read_outline(json)
        except UNREADABLE:
            return Page(problem=_NOT_FHIR)
        if outline.resource_type == "Bundle":
            return self._add_bundle(outline, json, owed, depth)
        if outline.resource_type == "OperationOutcome" or outline.failed:
            return Page(problem=EHR_ERROR)
        if outline.resource_type:
            problem = self.add_entry(b'{"resource":' + bytes(json) + b"}", depth)
            return Page(
                problem=problem if outline.resource_type in TYPES_READ else _NOT_FHIR, about=outline.resource_type
            )
        # Drafts before CDS Hooks 1.0 wrap each prefetch value like an entry of a batch response.
        return self.add(outline.resource, depth=depth + 1) if outline.resource else Page(problem=_NOT_FHIR)

    def _add_bundle(self, bundle: Outline, json: Json, owed: int | None, depth: int) -> Page:
        entries, links = bundle.entries, bundle.links
        if len(entries) > MOST_ENTRIES - self._entries:
            return Page(problem=TOO_MANY)
        self._entries += len(entries)
        if not entries:
            problem = None
        elif isinstance(bundle, DecodedOutline):
            origins = zip(repeat(EntriesAsJson(json)), count(), strict=False)
            problem = min(filter(None, map(self._take, bundle.entry or (), origins, strict=False)), default=None)
        else:
            problem = min(filter(None, map(self.add_entry, entries, repeat(depth))), default=None)
        searched = links["self"].partition("?")[0].rpartition("/")[2] if "self" in links else None
        if owed is None:
            owed = bundle.stated_total
        owed -= len(entries)
        # CDS Hooks 1.0 clients, and some servers, cut a search short without a next link.
        if not (problem or links.get("next")) and (owed > 0 or "next" in links):
            problem = TRUNCATED
        return Page(links.get("next") or None, problem, owed, searched if searched in TYPES_READ else None)

    def add_entry(self, json: Json, depth: int = 0) -> str | None:
        """Take in one entry. Returns a problem if it shows that its search is incomplete."""
        try:
            entry = decode_entry(json)
        except UNREADABLE as error:
            return self._add_other(json, str(error), depth)
        return self._take(entry, json)

    def _take(self, entry: Entry, origin: Origin) -> str | None:
        resource = entry.resource
        if isinstance(resource, OperationOutcome):
            issues = each(resource.issue)
            for issue in issues:
                self.withheld |= {key: why for key, why in withheld_sources(issue).items() if key in self._asked}
            return min(filter(None, map(why_incomplete, issues)), default=None)
        self._copies[type(resource)].setdefault(resource.id, []).append((entry, origin))
        if entry.full_url:
            self._by_full_url[entry.full_url] = resource
        return None

    def _add_other(self, json: Json, error: str, depth: int) -> str | None:
        """An entry that holds a Bundle, a type that Glycue has no use for, or something malformed."""
        entry = resource = Outline()
        with suppress(*UNREADABLE):
            entry = decode_outline(json)
            resource = decode_outline(entry.resource)
        kind = resource.resource_type
        if entry.failed or kind == "OperationOutcome":
            return EHR_ERROR
        if kind == "Bundle":
            page = self.add(entry.resource, depth=depth + 1)
            return page.problem or (TRUNCATED if page.next_url else None)
        if not kind or is_misspelt(kind):
            self.malformed.append(Ignored("Bundle.entry", SetAside.MALFORMED(error=error), ANYTHING))
        elif kind in TYPES_READ and (salvaged := salvage(entry)):
            readable, broken = salvaged
            self._take(readable, json)
            self.malformed += [
                Ignored(readable.resource.source, SetAside.MALFORMED_FIELD(field=name)) for name in broken
            ]
        elif kind in TYPES_READ:
            source = f"{kind}/{resource.id or NO_ID}"
            self.malformed.append(Ignored(source, SetAside.MALFORMED(error=error), part_of_record(kind)))
        return None

    def blank(self) -> Record:
        """An empty record of the same searches, to fill on another thread and then `merge`."""
        return Record(self._asked)

    def merge(self, part: Record) -> str | None:
        """Take in all that was added to a `blank`. Returns a problem if that is too much."""
        if part._entries > MOST_ENTRIES - self._entries:
            return TOO_MANY
        self._entries += part._entries
        self.size += part.size
        self.withheld |= part.withheld
        self.malformed += part.malformed
        self._by_full_url |= part._by_full_url
        for kind, by_id in part._copies.items():
            own = self._copies[kind]
            own |= by_id | {key: own[key] + by_id[key] for key in own.keys() & by_id.keys()}
        return None

    def adopt(self, resources: Iterable[Resource]) -> None:
        """Take in those that are new, of resources that were decoded elsewhere."""
        for resource in resources:
            if resource.id is None or resource.id not in self._copies[type(resource)]:
                self._take(Entry(cast(AnyResource, resource)), b"")

    def resources[R: Resource](self, kind: type[R]) -> Iterator[R]:
        """Each resource once, in its newest version."""
        for copies in self._copies[kind].values():
            if len(copies) == 1:
                yield copies[0][0].resource  # type: ignore[misc]
            else:
                yield from (entry.resource for entry in newest(copies))  # type: ignore[misc]

    def find[R: Resource](self, kind: type[R], reference: str | None) -> R | None:
        if not reference or not self._copies[kind] or len(reference) > LONGEST_ADDRESS:
            return None
        if isinstance(found := self._by_full_url.get(reference), kind):
            return found
        copies = self._copies[kind].get(id_in(reference, kind.__name__))
        return copies[0][0].resource if copies else None  # type: ignore[return-value]

    def full_urls(self, resource: Resource) -> set[str]:
        return {entry.full_url for entry, _ in self._copies[type(resource)][resource.id] if entry.full_url}
