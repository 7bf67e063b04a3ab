"""The EHRs that may call the service, as the settings list them."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, model_validator

from glycue.ehr.addresses import canonical, is_loopback

# Its private key is public.
_SANDBOX = "https://sandbox.cds-hooks.org"


def secure(url: str) -> str:
    parts = urlsplit(url)
    if not canonical(url):
        raise ValueError("give a whole base address, such as https://ehr.example.org/fhir/r4")
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("keys, tokens and patient data need https, except on loopback")
    return url


def _base(url: str) -> str:
    if urlsplit(url).query or urlsplit(url).fragment:
        raise ValueError("give the server's base address, such as https://ehr.example.org/fhir/r4")
    return url


SecureUrl = Annotated[str, AfterValidator(secure)]
BaseUrl = Annotated[SecureUrl, AfterValidator(_base)]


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
