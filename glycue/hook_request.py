"""A CDS Hooks request, as it arrives or as someone saved it."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from glycue.cards.orders import Visit
from glycue.errors import InputError
from glycue.fhir_mappers.decoding import TOO_DENSE, UNREADABLE, is_too_dense, without_half_characters
from glycue.fhir_mappers.resources import LONGEST_ADDRESS, relative

HOOKS = ("patient-view", "order-select", "order-sign")

# Wider than FHIR's ids, which Epic's outgrow; narrow enough to stand in a path, a search or a reference.
_ID = r"(?!\.+\Z)[A-Za-z0-9._~=+:-]{1,512}"
_PATIENT = re.compile(rf"(?:Patient/)?({_ID})")
_ENCOUNTER = re.compile(rf"(?:Encounter/)?({_ID})")
_CLINICIAN = re.compile(rf"Practitioner(?:Role)?/{_ID}")


class Context(Struct, rename="camel"):
    """Who and what a hook call is about."""

    patient_id: str
    user_id: str | None = None
    encounter_id: str | int | None = None
    draft_orders: Raw = Raw()
    selections: tuple[str, ...] | None = None


class Authorization(Struct):
    """The token for the FHIR server."""

    access_token: Annotated[str, Meta(pattern=r"^[!-~]*\Z")] | None = None
    """It goes into a header, so it holds no spaces, line breaks or letters outside ASCII."""

    def __repr__(self) -> str:
        return "Authorization(...)"


class HookRequest(Struct, rename="camel"):
    """The body of a hook call."""

    hook: str
    hook_instance: str
    context: Context
    prefetch: Annotated[dict[str, Raw], Meta(max_length=1000)] | None = None
    fhir_server: Annotated[str, Meta(max_length=LONGEST_ADDRESS)] | None = None
    fhir_authorization: Authorization | None = None

    @property
    def visit(self) -> Visit:
        return visit_of(self.context.user_id, self.context.encounter_id)

    @property
    def is_ordering(self) -> bool:
        return self.hook in HOOKS[1:]

    @property
    def user_is_lay(self) -> bool:
        return is_lay(self.context.user_id)


def visit_of(user: str | None, encounter_id: str | int | None) -> Visit:
    encounter = _ENCOUNTER.fullmatch(relative(str(encounter_id or "")))
    clinician = _CLINICIAN.fullmatch(user or "")
    return Visit(clinician[0] if clinician else None, f"Encounter/{encounter[1]}" if encounter else None)


def is_lay(user: str | None) -> bool:
    """Whether the user is a patient or a relative. A portal fires the same hook, and can launch the same app."""
    return relative(user or "").startswith(("Patient/", "RelatedPerson/"))


def patient_named(text: str) -> str | None:
    return found[1] if (found := _PATIENT.fullmatch(text)) else None


_decode = msgspec.json.Decoder(HookRequest).decode


def parse_request(body: bytes) -> HookRequest:
    """The request in a body. No error repeats anything from it."""
    if is_too_dense(body):
        raise InputError(f"Not a CDS Hooks request: {TOO_DENSE}.")
    try:
        request = _decode(without_half_characters(body))
    except msgspec.ValidationError as error:
        # These name our own fields and JSON types.
        raise InputError(f"Not a CDS Hooks request: {error}.") from None
    except UNREADABLE:
        raise InputError("The body is not valid JSON in UTF-8, or is nested too deeply.") from None
    if not (patient := patient_named(request.context.patient_id)):
        raise InputError("context.patientId is not a FHIR id.")
    request.context.patient_id = patient
    return request
