"""The EHRs that may call the service: as the settings list them, and as the caller of one request."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from glycue.ehr.addresses import BaseUrl, SecureUrl, canonical

# Its private key is public.
_SANDBOX = "https://sandbox.cds-hooks.org"
_LONGEST_EHR = 1000


class Issuer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    iss: Annotated[str, StringConstraints(min_length=1, max_length=500)]
    jwks_url: SecureUrl | None = None
    jwks_file: Path | None = None
    jwks: dict[str, Any] | None = None
    fhir_servers: tuple[BaseUrl, ...] = ()
    tenants: tuple[str, ...] = ()
    """If any are listed, a token must name one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(source is not None for source in (self.jwks_url, self.jwks_file, self.jwks)) != 1:
            raise ValueError("give its keys in one of jwks_url, jwks_file and jwks")
        if self.iss.rstrip("/") == _SANDBOX:
            raise ValueError("anyone can sign as the public sandbox; use it on loopback, with no issuer listed")
        return self


class Caller(NamedTuple):
    """Who is calling, which FHIR servers they may name, and so whose patient a patient id is."""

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

    def is_unnamed(self, named: str | None) -> bool:
        """Whether a request could be from any of several servers, where one id can be two people's."""
        return not named and len(self.fhir_servers) != 1

    def ehr(self, named: str | None) -> str:
        """The EHR's name in a patient's key. Only a listed server stands alone: any other is the caller's word."""
        only_one = None if named or self.is_unnamed(named) else self.fhir_servers[0]
        if listed := self.server_for(named) or only_one:
            return _fitted(" ".join(filter(None, (canonical(listed), self.tenant))))
        # The address is hashed, since nobody has vouched for what is in it.
        return _fitted(f"via {self.name} {_hashed(canonical(named or '') or named or '')}")


def _hashed(text: str) -> str:
    return sha256(ascii(text).encode()).hexdigest()


def _fitted(text: str) -> str:
    """The text, or its hash if it would not fit a database's index."""
    return text if len(text) <= _LONGEST_EHR and text.isascii() and text.isprintable() else _hashed(text)
