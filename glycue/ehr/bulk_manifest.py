"""What a Bulk FHIR export says of itself."""

import re

from msgspec import Struct

MANIFEST = "manifest.json"


class File(Struct, omit_defaults=True):
    url: str
    type: str = ""
    count: int | None = None


class Link(Struct):
    relation: str = ""
    url: str = ""


class Manifest(Struct, rename="camel", omit_defaults=True):
    output: list[File]
    transaction_time: str = ""
    request: str = ""
    requires_access_token: bool = False
    error: list[File] | None = None
    outcome: list[File] | None = None
    """What version 4 calls `error`."""
    link: list[Link] | None = None

    @property
    def errors(self) -> list[File]:
        return [*(self.error or ()), *(self.outcome or ())]


def is_partial(request: str) -> bool:
    return bool(re.search(r"_(since|until|elements)=|_typeFilter=[^&]*Condition", request))
