"""What a FHIR Patient offers to `--by`."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from glycue.chart.code_systems import CodeableConcept, each
from glycue.fhir_mappers.resources import Patient, Period, Reference


class _Communication(Struct):
    language: CodeableConcept | None = None
    preferred: bool | None = None


class _Address(Struct, rename="camel"):
    use: str | None = None
    period: Period | None = None
    city: str | None = None
    district: str | None = None
    state: str | None = None
    postal_code: str | None = None


def _all(raw: Raw, kind: Any) -> tuple[Any, ...]:
    """The items of a field. One that cannot be read costs the patient a group, and not their assessment."""
    try:
        return each(msgspec.json.decode(raw, type=tuple[kind, ...] | kind | None))
    except msgspec.DecodeError:
        return ()


def _label(concept: CodeableConcept) -> str | None:
    codes = [str(coding.code) for coding in each(concept.coding) if coding.code]
    return next(iter([*concept.names(), *codes]), None)


def _language(patient: Patient) -> str | None:
    spoken = sorted(_all(patient.communication, _Communication), key=lambda own: not own.preferred)
    return next((_label(own.language) for own in spoken if own.language), None)


def _of_the_address(part: str) -> Callable[[Patient], str | None]:
    def read(patient: Patient) -> str | None:
        addresses = _all(patient.address, _Address)
        current = [own for own in addresses if own.use != "old" and not (own.period and own.period.end)]
        return next((getattr(own, part) for own in sorted(current, key=lambda own: own.use != "home")), None)

    return read


def _named(raw: Raw) -> str | None:
    return next((own.display or own.reference for own in _all(raw, Reference)), None)


GROUPS: dict[str, Callable[[Patient], str | None]] = {
    "language": _language,
    "marital_status": lambda patient: next(map(_label, _all(patient.marital_status, CodeableConcept)), None),
    "organization": lambda patient: _named(patient.managing_organization),
    "practitioner": lambda patient: _named(patient.general_practitioner),
    **{part: _of_the_address(part) for part in ("city", "district", "state", "postal_code")},
}


def groups_of(patient: Patient | None, names: Sequence[str]) -> dict[str, str | None]:
    """The patient's group in each of these columns."""
    return {name: GROUPS[name](patient) for name in names} if patient else {}
