"""Whether a resource could count for a chart. The mapper's own functions decide, once for each code."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from glycue.chart.code_systems import CodeableConcept, Coding, each, is_standard
from glycue.chart.findings import REASONS_READ, diagnoses_in
from glycue.chart.results import concept_of
from glycue.chart.terminology import Terminology, unrecognised
from glycue.fhir_mappers.conditions import procedures_in
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.encounters import setting_of
from glycue.fhir_mappers.observations import is_assertion
from glycue.fhir_mappers.orders import assays_ordered
from glycue.fhir_mappers.resources import Concepts, Encounter
from glycue.population.fhir.linking import decoded

T = TypeVar("T")

_VERSIONED = re.compile(rb'"(?:versionId|lastUpdated)"')
_NONE = Raw()
_LONGEST_NAME = 80
_TESTS: dict[str, Callable[[CodeableConcept | None, Terminology], object]] = {
    "Observation": lambda code, terminology: concept_of(code, terminology) or is_assertion(code, terminology),
    "Condition": lambda code, terminology: diagnoses_in(code, terminology) != frozenset(),
    "Procedure": procedures_in,
    "ServiceRequest": assays_ordered,
}
JUDGED = frozenset({*_TESTS, "DiagnosticReport", "Encounter"})
"""Every resource of the other types that Glycue reads is kept."""


class Head(Struct, rename="camel", gc=False):
    """Enough of a resource to tell whose it is and whether it counts. No JSON object can fail to fit it."""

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


class Memo(dict[bytes, T], Generic[T]):
    """What a function gives for each piece of JSON as it stands, since an export repeats the same few."""

    def __init__(self, function: Callable[[bytes], T]) -> None:
        self._function = function

    def __missing__(self, json: bytes) -> T:
        self[json] = found = self._function(json)
        return found


class Relevance(NamedTuple):
    """Whether a resource could count for a chart, by its code alone."""

    counts: bool
    unknown_code: str | None = None


class Judge:
    """Tells the resources that could count from those that cannot. What is malformed counts, to be reported."""

    def __init__(self, terminology: Terminology, note_unknown: Callable[[str], None]) -> None:
        self._terminology, self._note_unknown = terminology, note_unknown
        self._codes = {kind: Memo(partial(self._relevance, kind)) for kind in _TESTS}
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
        counts, unknown = self._codes[kind][bytes(head.code)]
        if unknown:
            self._note_unknown(unknown)
        for part, _ in parts_of(head.component) if head.component else ():
            counts |= self._codes[kind][bytes(part.code)].counts
        return counts

    def _relevance(self, kind: str, code: bytes) -> Relevance:
        try:
            concept = msgspec.json.decode(code or b"null", type=CodeableConcept | None)
        except UNREADABLE:
            return Relevance(True)
        counts = bool(_TESTS[kind](concept, self._terminology))
        is_known = (
            counts
            if kind == "Observation"
            else kind != "Condition" or diagnoses_in(concept, self._terminology) is not None
        )
        if is_known or is_standard(concept):
            return Relevance(counts)
        why = unrecognised(concept)
        name = next(iter(concept.names() if concept else ()), "")[:_LONGEST_NAME]
        return Relevance(counts, f"{kind} {why.fields.get('codes', why)} {name}".strip())

    def _is_reason_read(self, reasons: bytes) -> bool:
        found = (diagnoses_in(reason, self._terminology) for reason in each(decoded(reasons, Concepts)))
        return any(concepts and concepts & REASONS_READ for concepts in found)


def _is_acute(class_and_type: bytes) -> bool:
    try:
        setting, types = msgspec.json.decode(class_and_type, type=tuple[Coding | None, Concepts])
    except UNREADABLE:
        return True
    return setting_of(Encounter(setting=setting, type=types)) is not None
