"""What a Bulk FHIR export says of itself."""

from typing import Any

import msgspec
from msgspec import Struct

MANIFEST = "manifest.json"
REQUIRED_TYPES = ("Patient", "Condition", "Observation")
"""No export can be screened without them."""


class File(Struct, omit_defaults=True):
    url: str
    type: str = ""
    """Empty where the file holds several, as with `organizeOutputBy`."""
    count: int | None = None


class Link(Struct):
    relation: str = ""
    url: str = ""


class Manifest(Struct, rename="camel", omit_defaults=True):
    output: list[File]
    transaction_time: str | float = ""
    request: str = ""
    requires_access_token: bool = False
    error: list[File] = []
    outcome: list[File] = []
    """What version 4 calls `error`."""
    deleted: list[File] = []
    """What to remove from the copy of an earlier export. None of it is in `output`."""
    link: list[Link] = []

    @property
    def errors(self) -> list[File]:
        return [*self.error, *self.outcome]


def read_manifest(document: Any) -> Manifest:
    """A manifest as servers write it: Epic's sandbox and Oracle Soarian give true as text. Raises ValidationError."""
    # Version 4 leaves out an empty `output`. Anything else without one is no manifest.
    if isinstance(document := _without_nulls(document), dict) and "transactionTime" in document:
        document.setdefault("output", [])
    return msgspec.convert(document, Manifest, strict=False)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
