"""The address that starts a Bulk FHIR export."""

import re
from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

from glycue.errors import ExportError

_PARTS = re.compile(r"(.*?)(/Group/[^/$]+|/Patient)?(/(?:\$|%24)export)?/?")
_BARE_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


class Address(NamedTuple):
    base: str
    kick_off: str
    """With the user's query, as it was given."""

    @classmethod
    def of(cls, url: str) -> "Address":
        """From the server's base, which means all its patients; from a Group's address; or from that of an $export."""
        if is_partial(url):
            raise ExportError("That export would hold only part of each record, and so miss old diagnoses.")
        path, _, query = url.partition("?")
        base, scope, operation = _PARTS.fullmatch(path).groups()  # type: ignore[union-attr]
        return cls(base, f"{base}{scope or ('' if operation else '/Patient')}/$export" + f"?{query}" * bool(query))

    def chosen(self, types: Collection[str]) -> set[str]:
        """Those of the types that the user's own `_type` names. Epic takes them in lower case too."""
        named = ",".join(value for name, value in _parameters(self.kick_off) if name == "_type").lower().split(",")
        return {kind for kind in types if kind.lower() in named}

    def to_send(self, types: Collection[str] = ()) -> str:
        """The percent-encoded address, narrowed to the types unless it has a `_type` of its own."""
        path, _, query = self.kick_off.partition("?")
        pairs = [pair for pair in query.split("&") if pair]
        if types and "_type" not in dict(_parameters(self.kick_off)):
            pairs.append(f"_type={','.join(sorted(types))}")
        return path + f"?{'&'.join(map(_encoded, pairs))}" * bool(pairs)


def is_partial(request: str) -> bool:
    """Whether that address asks for changes only, or for only part of each record."""
    return any(
        name in {"_since", "_until", "_elements"} or (name == "_typeFilter" and "condition" in value.lower())
        for name, value in _parameters(request)
    )


def _parameters(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2], keep_blank_values=True)


def _encoded(pair: str) -> str:
    """One name=value. Escapes and commas stay, since in a `_typeFilter` a comma and a %2C mean different things."""
    return "=".join(quote(part, safe="%,+") for part in _BARE_PERCENT.sub("%25", pair).split("=", 1))
