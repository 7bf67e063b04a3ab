"""JSON into resources, one entry at a time, and the choice among copies of one."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args

import msgspec
import numpy as np
from msgspec import Raw

from glycue.chart.code_systems import each
from glycue.chart.dates import first_date
from glycue.fhir_mappers.resources import AnyResource, Element, Meta

Json = Raw | bytes

UNREADABLE = (msgspec.MsgspecError, UnicodeError, RecursionError)
"""What msgspec raises for JSON that is malformed, of the wrong shape, badly encoded or nested too deeply."""

TYPES_READ = frozenset(resource.__name__ for resource in get_args(AnyResource))
_TYPE_NAME = re.compile("(?:[A-Z][a-z]+)+")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE_SURROGATE = re.compile(
    rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.IGNORECASE
)
_MOST_MENDED = 100_000
_ALWAYS_READ_BYTES, _LEAST_BYTES_A_VALUE = 2**21, 10
TOO_DENSE = f"it has over {_ALWAYS_READ_BYTES // 2**20} MB of values far shorter than any in FHIR"
# Without one of these a resource says less, but nothing false. The same is not true of a status or a subject.
_DISPENSABLE = frozenset(
    {
        *("category", "extension", "identifier", "gender", "meta", "contained", "component"),
        *("encounter", "context", "specimen", "basedOn", "ingredient", "dispenseRequest"),
        *("onsetPeriod", "abatementPeriod", "clinicalStatus", "reasonCode", "type", "period"),
    }
)
_STATUS_ORDER = {"amended": 1, "corrected": 1, "cancelled": 2, "entered-in-error": 2}


class Link(Element):
    """One of a Bundle's links."""

    relation: str | None = None
    url: str | None = None


class Response(Element):
    """The status of an entry in a batch's answer."""

    status: str | int | None = None


class Outline(Element):
    """Any JSON object that holds resources: a Bundle, an entry of one, or a lone resource."""

    resource_type: str | None = None
    id: Any = None
    entry: tuple[Raw, ...] | dict[str, Raw] | None = None
    link: tuple[Link, ...] | Link | None = None
    total: Any = None
    full_url: Any = None
    resource: Raw = Raw()
    response: Response | None = None

    @property
    def entries(self) -> Sequence[bytes | Raw]:
        return [msgspec.json.encode(self.entry)] if isinstance(self.entry, dict) else self.entry or ()

    @property
    def links(self) -> dict[str | None, str]:
        return {link.relation: link.url or "" for link in each(self.link)} if self.link else {}

    @property
    def stated_total(self) -> int:
        return self.total if isinstance(self.total, int) else 0

    @property
    def failed(self) -> bool:
        return bool(self.response and str(self.response.status).startswith(("4", "5")))


class Entry(Element):
    """An entry of a Bundle, with a resource that Glycue reads."""

    resource: AnyResource
    full_url: str | None = None


class DecodedOutline(Outline):
    """An outline that was read in one pass, as each of its entries is well formed and of a type that Glycue reads."""

    entry: tuple[Entry, ...] | None = None  # type: ignore[assignment]


class EntriesAsJson:
    """A Bundle's entries as they came, which are needed only to choose among copies that differ."""

    def __init__(self, bundle: Json) -> None:
        self._bundle = bundle

    @cached_property
    def all(self) -> Sequence[Json]:
        return decode_outline(self._bundle).entries


Origin = Json | tuple[EntriesAsJson, int]
"""An entry's JSON, or its place in a Bundle."""
Copy = tuple[Entry, Origin]
"""One of the copies of a resource, which pages and searches repeat."""

decode_outline = msgspec.json.Decoder(Outline).decode
_decode_at_once = msgspec.json.Decoder(DecodedOutline).decode
decode_entry = msgspec.json.Decoder(Entry).decode


def read_outline(json: Json) -> Outline:
    """The outline, with its entries decoded if they all can be. A long one's are counted before they take memory."""
    if len(json) < _ALWAYS_READ_BYTES:
        try:
            return _decode_at_once(json)
        except msgspec.ValidationError:
            pass
    return decode_outline(json)


def without_half_characters(json: bytes) -> bytes:
    """The JSON without lone surrogates, as a note cut off within an emoji leaves, which msgspec refuses."""
    if b"\\" not in json or not _SURROGATE.search(json):
        return json
    # After this, every backslash begins an escape.
    return _LONE_SURROGATE.sub(rb"\\ufffd", json.replace(rb"\\", rb"\u005c"), _MOST_MENDED)


def is_too_dense(json: bytes) -> bool:
    """Whether it is mostly tiny values. Decoded, a list of empty objects takes thirty times its size."""
    if len(json) <= _ALWAYS_READ_BYTES:
        return False
    # Several times as fast as `bytes.count`.
    commas = np.count_nonzero(np.frombuffer(json, np.uint8) == ord(","))
    return bool(commas * _LEAST_BYTES_A_VALUE > len(json))


def is_misspelt(resource_type: str) -> bool:
    """Whether it is no name of a type, and so must not pass for one of the many that Glycue has no use for."""
    return not _TYPE_NAME.fullmatch(resource_type)


def salvage(entry: Outline) -> tuple[Entry, list[str]] | None:
    """The entry without its malformed fields, and their names, if it can do without them."""
    try:
        fields = msgspec.json.decode(entry.resource, type=dict[str, Raw])
    except UNREADABLE:
        return None
    alone = {"resourceType": fields["resourceType"]}
    broken = sorted(name for name in _DISPENSABLE & fields.keys() if not _decode(alone | {name: fields[name]}))
    salvaged = _decode({name: value for name, value in fields.items() if name not in broken})
    if salvaged and isinstance(entry.full_url, str):
        salvaged.full_url = entry.full_url
    return (salvaged, broken) if salvaged else None


def _decode(fields: dict[str, Raw]) -> Entry | None:
    try:
        return decode_entry(msgspec.json.encode({"resource": fields}))
    except UNREADABLE:
        return None


class _Version(Element):
    meta: Meta | None = None
    status: Any = None


def newest(copies: list[Copy]) -> list[Entry]:
    """The distinct entries that no other copy supersedes, whatever order they came in."""
    contents = [msgspec.json.encode(entry.resource) for entry, _ in copies]
    distinct = {content: entry for content, (entry, _) in zip(contents, copies, strict=True)}
    if len(distinct) > 1 and copies[0][0].resource.id is not None:
        ranks = [_rank(origin) for _, origin in copies]
        top = max(ranks)
        contents = [content for content, rank in zip(contents, ranks, strict=True) if rank == top]
    return [distinct[content] for content in sorted(set(contents))]


def _rank(origin: Origin) -> tuple[float, int, str, int]:
    json = origin[0].all[origin[1]] if isinstance(origin, tuple) else origin
    try:
        version = msgspec.json.decode(decode_outline(json).resource, type=_Version)
    except UNREADABLE:
        version = _Version()
    meta = version.meta or Meta()
    number = str(meta.version_id or "")
    status = _STATUS_ORDER.get(str(version.status), 0)
    return first_date(meta.last_updated).instant, len(number), number, status
