"""Which resources could count for a chart. Each test is the mapper's own, made on the code alone."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from glycue.chart.findings import diagnoses_in
from glycue.chart.terminology import CodeableConcept, Coding, Terminology, each, is_standard, unrecognised
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.observations import is_assertion
from glycue.fhir_mappers.orders import assays_ordered
from glycue.fhir_mappers.resources import Component
from glycue.fhir_mappers.sources import ADMISSION_CLASSES
from glycue.population.links import decoded

_LONGEST_NAME = 80

_TESTS: dict[str, Callable[[CodeableConcept | None, Terminology], object]] = {
    "Observation": lambda code, terminology: terminology.observations.match(code) or is_assertion(code),
    "Condition": lambda code, terminology: diagnoses_in(code, terminology) != frozenset(),
    "Procedure": lambda code, terminology: terminology.conditions.match(code),
    "ServiceRequest": assays_ordered,
}
BY_CODE = frozenset({*_TESTS, "Encounter"})


class Verdict(NamedTuple):
    counts: bool
    unknown_code: str | None = None


def judge(kind: str, code: bytes, terminology: Terminology) -> Verdict:
    """An Encounter's code is its class. What is malformed counts, so that the mapper can say so."""
    try:
        if kind == "Encounter":
            setting = msgspec.json.decode(code or b"null", type=Coding | None)
            return Verdict(bool(setting and setting.code in ADMISSION_CLASSES))
        concept = msgspec.json.decode(code or b"null", type=CodeableConcept | None)
    except UNREADABLE:
        return Verdict(True)
    counts = bool(_TESTS[kind](concept, terminology))
    is_known = (
        counts if kind == "Observation" else kind != "Condition" or diagnoses_in(concept, terminology) is not None
    )
    if is_known or is_standard(concept):
        return Verdict(counts)
    why = unrecognised(concept)
    name = next(iter(concept.names() if concept else ()), "")[:_LONGEST_NAME]
    return Verdict(counts, f"{kind} {why.fields.get('codes', why)} {name}".strip())


def has_component_that_counts(components: bytes, terminology: Terminology) -> bool:
    parts = decoded(components, tuple[Component, ...] | Component)
    return any(terminology.observations.match(part.code) for part in each(parts))
