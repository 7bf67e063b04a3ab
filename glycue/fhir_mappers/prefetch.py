"""A hook's prefetch as a Record, and what it leaves to be fetched."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from msgspec import Raw

from glycue.fhir_mappers.record import TRUNCATED, Record
from glycue.fhir_mappers.resources import Patient
from glycue.fhir_mappers.sources import PATIENT_TOKEN

_NULL = Raw(b"null")


class Pending(NamedTuple):
    link: str
    first_page: bool = True


def read_prefetch(
    prefetch: Mapping[str, Raw], templates: Mapping[str, str], patient_id: str
) -> tuple[Record, dict[str, Pending]]:
    """Resources under any key are read, but only our own keys show that a source is complete."""
    record = Record()
    pages = {key: record.add(value) for key, value in prefetch.items() if value != _NULL}
    pending = {}
    for key, template in templates.items():
        page = pages.get(key)
        if key not in prefetch or (page and page.problem == TRUNCATED):
            if key != "patient" or not record.find(Patient, patient_id):
                record.unread[key] = TRUNCATED if page else f'the prefetch has no key "{key}"'
                pending[key] = Pending(template.replace(PATIENT_TOKEN, quote(patient_id, safe="")))
        elif page and page.problem:
            # The EHR has tried already, and says so in order that we do not repeat the search.
            record.unread[key] = page.problem
        elif page and page.next_url:
            record.unread[key] = "the prefetch holds only the first page"
            pending[key] = Pending(page.next_url, first_page=False)
    return record, pending
