"""The EHRs that may call the service, as the settings list them."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from glycue.ehr.addresses import BaseUrl, SecureUrl

# Its private key is public.
_SANDBOX = "https://sandbox.cds-hooks.org"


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
