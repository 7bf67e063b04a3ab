"""A hook's prefetch as a Record, what it leaves to be fetched, and the encounter of the call."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Raw

from glycue.fhir_mappers.encounters import setting_of
from glycue.fhir_mappers.record import TRUNCATED, Page, Record
from glycue.fhir_mappers.resources import Encounter, Patient
from glycue.fhir_mappers.sources import SOURCES, link_for

ENCOUNTER, ENCOUNTER_TEMPLATE = "encounter", "Encounter/{{context.encounterId}}"
_NULL = Raw(b"null")


class Pending(NamedTuple):
    """A search that is still to be fetched."""

    link: str
    owed: int | None = None
    """Set when the link continues a search."""


def read_prefetch(
    prefetch: Mapping[str, Raw], templates: Mapping[str, str], patient_id: str
) -> tuple[Record, dict[str, Pending]]:
    """The record, and its pending searches. Any key is read, but only our own show that a source is complete."""
    record = Record(templates)
    pages = {key: record.add(value) for key, value in prefetch.items() if value != _NULL}
    pending = {}
    for key, template in templates.items():
        page = pages.get(key, Page())
        if why := _why_search_again(key, page, key in prefetch):
            if key != "patient" or not record.find(Patient, patient_id):
                record.unread[key] = why
                pending[key] = Pending(link_for(template, patient_id))
        elif page.problem:
            # The EHR has tried already, and says so in order that we do not repeat the search.
            record.unread[key] = page.problem
        elif page.next_url:
            record.unread[key] = "the prefetch holds only the first page"
            pending[key] = Pending(page.next_url, page.owed)
    return record, pending


def _why_search_again(key: str, page: Page, is_present: bool) -> str | None:
    if not is_present:
        return f'the prefetch has no key "{key}"'
    # An Epic analyst types each key's query in by hand.
    if page.about not in {None, SOURCES[key].resource_type}:
        return f'the prefetch key "{key}" holds something other than {SOURCES[key].resource_type} resources'
    return TRUNCATED if page.problem == TRUNCATED else None


def is_acute(record: Record, prefetch: Mapping[str, Raw], reference: str | None) -> bool:
    """Whether the encounter of the call is known to be an admission or an emergency."""
    if not (encounter := record.find(Encounter, reference)) and ENCOUNTER in prefetch:
        # An EHR can have one id for it in the context, and another in FHIR.
        own = Record()
        if own.add(prefetch[ENCOUNTER]).about == "Encounter":
            encounter = next(own.resources(Encounter), None)
    return setting_of(encounter) is not None


def unread_encounter(record: Record, prefetched: Collection[str], reference: str | None) -> list[str]:
    """The reference of the call's encounter, if it is still to be fetched."""
    return [reference] if reference and ENCOUNTER not in prefetched and not record.find(Encounter, reference) else []
