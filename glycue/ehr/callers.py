"""Who is calling, which FHIR servers they may name, and so whose patient a patient id is."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from glycue.ehr.addresses import canonical

_LONGEST_EHR = 1000


class Caller(NamedTuple):
    fhir_servers: Sequence[str]
    issuer: str = ""
    """Empty on loopback with no authentication."""
    tenant: str = ""

    @property
    def name(self) -> str:
        return _fitted(" ".join(filter(None, (self.issuer or "local", self.tenant))))

    def server_for(self, named: str | None) -> str | None:
        """The listed server that a request names."""
        return next((base for base in self.fhir_servers if canonical(base) == canonical(named or "")), None)

    def ehr(self, named: str | None) -> str:
        """Part of every patient's key. Only a listed server is taken on its own, as any other is the caller's word."""
        only_one = self.fhir_servers[0] if len(self.fhir_servers) == 1 and not named else None
        if listed := self.server_for(named) or only_one:
            return _fitted(" ".join(filter(None, (canonical(listed), self.tenant))))
        # The address is hashed, since nobody has vouched for what is in it.
        return _fitted(f"via {self.name} {_hashed(canonical(named or '') or named or '')}")


def _hashed(text: str) -> str:
    return sha256(ascii(text).encode()).hexdigest()


def _fitted(text: str) -> str:
    """For a database's index."""
    return text if len(text) <= _LONGEST_EHR and text.isascii() and text.isprintable() else _hashed(text)
