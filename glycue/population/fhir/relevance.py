"""Whether a resource could count for a chart. The mapper's own functions decide, once for each code."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from glycue.chart.code_systems import CodeableConcept, Coding, each
from glycue.chart.findings import REASONS_READ, diagnoses_in, procedures_in
from glycue.chart.results import concept_of
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.encounters import setting_of
from glycue.fhir_mappers.observations import is_assertion
from glycue.fhir_mappers.orders import is_read
from glycue.fhir_mappers.resources import Concepts, Encounter
from glycue.population.fhir.linking import decoded

_VERSIONED = re.compile(rb'"(?:versionId|lastUpdated)"')
_NONE = Raw()
_TESTS: dict[str, Callable[[CodeableConcept | None, Terminology], object]] = {
    "Observation": lambda code, terminology: concept_of(code, terminology) or is_assertion(code, terminology),
    "Condition": lambda code, terminology: diagnoses_in(code, terminology) != frozenset(),
    "Procedure": procedures_in,
    "ServiceRequest": is_read,
}
JUDGED = frozenset({*_TESTS, "DiagnosticReport", "Encounter"})
"""Every resource of the other types that Glycue reads is kept."""


class Head(Struct, rename="camel", gc=False):
    """Enough of a resource to tell whose it is, when, and whether it counts. No JSON object can fail to fit it."""

    resource_type: Any = None
    id: Any = None
    subject: Raw = _NONE
    patient: Raw = _NONE
    code: Raw = _NONE
    setting: Raw = field(default=_NONE, name="class")
    type: Raw = _NONE
    reason_code: Raw = _NONE
    component: Raw = _NONE
    contained: Raw = _NONE
    medication_reference: Raw = _NONE
    medication_codeable_concept: Raw = _NONE
    ingredient: Raw = _NONE
    effective_date_time: Raw = _NONE
    effective_instant: Raw = _NONE
    effective_period: Raw = _NONE
    issued: Raw = _NONE
    identifier: Raw = _NONE
    issue: Raw = _NONE
    link: Raw = _NONE


decode_head = msgspec.json.Decoder(Head).decode
_decode_list = msgspec.json.Decoder(list[Raw]).decode


def parts_of(repeating: Raw) -> list[tuple[Head, Raw]]:
    """The objects in a repeating field, such as `component`, each with its JSON."""
    try:
        items = _decode_list(repeating)
    except UNREADABLE:
        items = [repeating]
    return [(head, json) for json in items if (head := decoded(json, Head))]


class Memo[T](dict[bytes, T]):
    """What a function gives for each piece of JSON as it stands, since an export repeats the same few."""

    def __init__(self, function: Callable[[bytes], T]) -> None:
        self._function = function

    def __missing__(self, json: bytes) -> T:
        self[json] = found = self._function(json)
        return found


class Judge:
    """Tells the resources that could count from those that cannot. What is malformed counts, to be reported."""

    def __init__(self, terminology: Terminology) -> None:
        self._terminology = terminology
        self._codes = {kind: Memo(partial(self._code_counts, kind)) for kind in _TESTS}
        self._is_acute, self._has_reason = Memo(_is_acute), Memo(self._is_reason_read)

    def counts(self, kind: str, head: Head, json: bytes) -> bool:
        if kind == "Encounter":
            is_acute = self._is_acute[b"[%b,%b]" % (head.setting or b"null", head.type or b"null")]
            return is_acute or self._has_reason[bytes(head.reason_code)]
        counts = kind != "DiagnosticReport" and self._by_code(kind, head)
        if kind == "Condition":
            # A later version may correct a diagnosis to one that does not count.
            return counts or bool(_VERSIONED.search(json))
        for inner, _ in parts_of(head.contained) if head.contained else ():
            counts |= inner.resource_type == "Observation" and self._by_code("Observation", inner)
        return counts

    def _by_code(self, kind: str, head: Head) -> bool:
        codes = self._codes[kind]
        return codes[bytes(head.code)] or bool(
            head.component and any(codes[bytes(part.code)] for part, _ in parts_of(head.component))
        )

    def _code_counts(self, kind: str, code: bytes) -> bool:
        try:
            concept = msgspec.json.decode(code or b"null", type=CodeableConcept | None)
        except UNREADABLE:
            return True
        return bool(_TESTS[kind](concept, self._terminology))

    def _is_reason_read(self, reasons: bytes) -> bool:
        found = (diagnoses_in(reason, self._terminology) for reason in each(decoded(reasons, Concepts)))
        return any(concepts and concepts & REASONS_READ for concepts in found)


def _is_acute(class_and_type: bytes) -> bool:
    try:
        setting, types = msgspec.json.decode(class_and_type, type=tuple[Coding | None, Concepts])
    except UNREADABLE:
        return True
    return setting_of(Encounter(setting=setting, type=types)) is not None
