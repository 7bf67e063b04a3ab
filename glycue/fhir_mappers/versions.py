"""Choosing among copies of one resource, which pages and searches repeat."""

from typing import Any

import msgspec

from glycue.fhir_mappers.dates import first_date
from glycue.fhir_mappers.decoding import UNREADABLE, Entry, Json, decode_outline
from glycue.fhir_mappers.resources import Element, Meta

Copy = tuple[Entry, Json]

_STATUS_ORDER = {"amended": 1, "corrected": 1, "cancelled": 2, "entered-in-error": 2}


class _Version(Element):
    meta: Meta | None = None
    status: Any = None


def newest(copies: list[Copy]) -> list[Entry]:
    """The distinct entries that no other copy supersedes, whatever order they came in."""
    contents = [msgspec.json.encode(entry.resource) for entry, _ in copies]
    distinct = {content: entry for content, (entry, _) in zip(contents, copies, strict=True)}
    if len(distinct) > 1 and copies[0][0].resource.id is not None:
        ranks = [_rank(json) for _, json in copies]
        top = max(ranks)
        contents = [content for content, rank in zip(contents, ranks, strict=True) if rank == top]
    return [distinct[content] for content in sorted(set(contents))]


def _rank(json: Json) -> tuple[float, int, str, int]:
    try:
        version = msgspec.json.decode(decode_outline(json).resource, type=_Version)
    except UNREADABLE:
        version = _Version()
    meta = version.meta or Meta()
    number = str(meta.version_id or "")
    status = _STATUS_ORDER.get(str(version.status), 0)
    return first_date(meta.last_updated).instant, len(number), number, status
