"""Which resource types a Bulk FHIR server says that it has. Some refuse the whole request for one that they lack."""

import re
from collections.abc import Collection
from contextlib import suppress

import msgspec
from msgspec import Struct

from glycue.ehr.backend_services import SMART_CONFIGURATION, Session
from glycue.ehr.bulk_answers import json_of
from glycue.ehr.bulk_manifest import REQUIRED_TYPES
from glycue.errors import ExportError

_SYSTEM_SCOPE = re.compile(r"system/([A-Za-z]+)\.")


class _Resource(Struct):
    type: str = ""


class _Rest(Struct):
    resource: tuple[_Resource, ...] = ()


class _Offer(Struct):
    """The part of a SMART configuration, or of a CapabilityStatement, that names types."""

    scopes_supported: tuple[str, ...] = ()
    rest: tuple[_Rest, ...] = ()

    @property
    def types(self) -> set[str]:
        in_scopes = _SYSTEM_SCOPE.findall(" ".join(self.scopes_supported))
        return {*in_scopes, *(resource.type for rest in self.rest for resource in rest.resource)}


def offered(session: Session, base: str, wanted: Collection[str]) -> set[str]:
    """Those of the wanted types that the server has; all of them, if it does not say."""
    # The scopes come first, since they are what the token endpoint goes by.
    for path, form in ((SMART_CONFIGURATION, "application/json"), ("metadata", "application/fhir+json")):
        with suppress(ExportError, msgspec.ValidationError):
            answer = session.request("GET", f"{base}/{path}", {"Accept": form}, with_token=False, tries=3)
            # A list without these gives only examples, or only what can be searched.
            if (types := msgspec.convert(json_of(answer), _Offer).types).issuperset(REQUIRED_TYPES):
                return types.intersection(wanted)
    return set(wanted)
