"""The EHRs at which the SMART app is registered, as the settings list them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from glycue.ehr.addresses import BaseUrl, canonical

_Word = Annotated[str, StringConstraints(pattern=r"^[!-~]+$")]


def _origin(origin: str) -> str:
    if not canonical(origin) or urlsplit(origin).path.strip("/"):
        raise ValueError("give an origin, such as https://ehr.example.org")
    return origin.rstrip("/").lower()


Origin = Annotated[_Word, AfterValidator(_origin)]


class Registration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    iss: BaseUrl
    """The base address of its FHIR server."""
    client_id: _Word
    key_file: Path | None = None
    scopes: tuple[_Word, ...] = ()
    frame_ancestors: tuple[Origin, ...] = ()

    @property
    def framed_by(self) -> tuple[str, ...]:
        parts = urlsplit(self.iss)
        return f"{parts.scheme}://{parts.netloc}", *self.frame_ancestors


def registered(registrations: Iterable[Registration], iss: str) -> Registration | None:
    return next((each for each in registrations if canonical(each.iss) == canonical(iss)), None)


def can_launch(registrations: Sequence[Registration], named: str | None, listed: Sequence[str]) -> bool:
    """Whether the app is registered at a caller's EHR, which is the server that it names, or else one of its own."""
    servers = [named] if named else listed
    return any(registered(registrations, server) for server in servers) if servers else bool(registrations)
