"""The parts of FHIR R4 resources that Glycue reads.

Servers send nulls, objects in place of arrays and dates of any shape, so these types are looser than FHIR's.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from glycue.chart.code_systems import CodeableConcept, Coding, each
from glycue.chart.facts import NO_ID
from glycue.chart.results import Quantity

LONGEST_ADDRESS = 2000

# Left as it came, so that a malformed date costs the date and not the whole diagnosis.
DateText = Any


class Element(Struct, rename="camel", gc=False):
    pass


Concepts = tuple[CodeableConcept, ...] | CodeableConcept | None


def codes_of(concepts: Concepts) -> set[str]:
    return {code for concept in each(concepts) for code in concept.codes()}


class Identifier(Element):
    type: Any = None
    system: str | None = None
    value: str | None = None


def relative(reference: str) -> str:
    """Type/id, without the server's address or a version. Other forms, such as urn:uuid:, are unchanged."""
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])


def id_in(reference: str, kind: str) -> str:
    """The id that a reference to this type of resource holds."""
    return relative(reference).removeprefix("urn:uuid:").removeprefix(f"{kind}/")


class Reference(Element):
    reference: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class Period(Element):
    start: DateText = None
    end: DateText = None


class Extension(Element):
    url: str | None = None
    extension: tuple[Extension, ...] | Extension | None = None
    value_code: str | None = None
    value_coding: Coding | None = None
    value_codeable_concept: CodeableConcept | None = None


class Resource(Element, tag_field="resourceType"):
    id: str | int | None = None

    @property
    def source(self) -> str:
        return f"{type(self).__name__}/{NO_ID if self.id is None else self.id}"


class AboutPatient(Resource):
    subject: Reference | None = None
    status: str | None = None


class PatientLink(Element):
    other: Reference | None = None
    type: str | None = None


class Patient(Resource):
    link: tuple[PatientLink, ...] | PatientLink | None = None
    identifier: tuple[Identifier, ...] | Identifier | None = None
    extension: tuple[Extension, ...] | Extension | None = None
    name: Raw = Raw()
    """Only the SMART app decodes it."""
    gender: str | None = None
    birth_date: DateText = None
    deceased_boolean: bool | None = None
    deceased_date_time: DateText = None
    # These are decoded only for `glycue screen --by`.
    communication: Raw = Raw()
    address: Raw = Raw()
    marital_status: Raw = Raw()
    managing_organization: Raw = Raw()
    general_practitioner: Raw = Raw()


class Component(Element):
    code: CodeableConcept | None = None
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_string: str | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_date_time: DateText = None


class Report(AboutPatient):
    """What a panel or a report gives to the Observations that it contains."""

    code: CodeableConcept | None = None
    category: Raw = Raw()
    """Decoded only for a glucose."""
    contained: tuple[Raw, ...] | None = None
    effective_date_time: DateText = None
    effective_instant: DateText = None
    effective_period: Period | None = None
    issued: DateText = None
    encounter: Reference | None = None


class DiagnosticReport(Report):
    pass


class Observation(Report):
    value_quantity: Quantity | None = None
    value_codeable_concept: CodeableConcept | None = None
    value_string: str | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_date_time: DateText = None
    component: tuple[Component, ...] | Component | None = None
    has_member: Raw = Raw()
    focus: tuple[Reference, ...] | Reference | None = None
    based_on: tuple[Reference, ...] | Reference | None = None
    specimen: Reference | None = None


class Condition(AboutPatient):
    code: CodeableConcept | None = None
    category: Concepts = None
    clinical_status: CodeableConcept | str | None = None
    verification_status: CodeableConcept | str | None = None
    onset_date_time: DateText = None
    onset_period: Period | None = None
    recorded_date: DateText = None
    abatement_date_time: DateText = None
    abatement_period: Period | None = None
    encounter: Reference | None = None


class Procedure(AboutPatient):
    code: CodeableConcept | None = None
    performed_date_time: DateText = None
    performed_period: Period | None = None


class Ingredient(Element):
    item_codeable_concept: CodeableConcept | None = None


class Medication(Resource):
    identifier: tuple[Identifier, ...] | Identifier | None = None
    code: CodeableConcept | None = None
    ingredient: tuple[Ingredient, ...] | Ingredient | None = None


class MedicationUse(AboutPatient):
    medication_codeable_concept: CodeableConcept | None = None
    medication_reference: Reference | None = None
    contained: tuple[Raw, ...] | None = None
    category: Concepts = None
    reason_code: Concepts = None


def contained[R: Resource](kind: type[R], within: Report | MedicationUse) -> Iterator[R]:
    """The resources of one type inside another."""
    for json in within.contained or ():
        with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
            if type(found := msgspec.json.decode(json, type=AnyResource)) is kind:
                yield found


def is_order(request: MedicationRequest | ServiceRequest) -> bool:
    """Whether it is neither a mere proposal, nor an instruction not to."""
    return not request.do_not_perform and request.intent not in {"proposal", "option"}


class DispenseRequest(Element):
    validity_period: Period | None = None
    expected_supply_duration: Quantity | None = None
    number_of_repeats_allowed: int | None = None


class MedicationRequest(MedicationUse):
    dispense_request: DispenseRequest | None = None
    intent: str | None = None
    do_not_perform: bool | None = None
    authored_on: DateText = None
    encounter: Reference | None = None


class MedicationStatement(MedicationUse):
    effective_date_time: DateText = None
    effective_period: Period | None = None
    date_asserted: DateText = None
    encounter: Reference | None = field(default=None, name="context")


class Meta(Element):
    version_id: str | int | None = None
    last_updated: DateText = None


class ServiceRequest(AboutPatient):
    code: CodeableConcept | None = None
    intent: str | None = None
    do_not_perform: bool | None = None
    authored_on: DateText = None
    occurrence_date_time: DateText = None
    occurrence_period: Period | None = None
    reason_reference: tuple[Reference, ...] | Reference | None = None
    meta: Meta | None = None


class RelativeCondition(Element):
    code: CodeableConcept | None = None
    modifier_extension: tuple[Extension, ...] | Extension | None = None


class FamilyMemberHistory(AboutPatient):
    subject: Reference | None = field(default=None, name="patient")
    relationship: CodeableConcept | None = None
    data_absent_reason: CodeableConcept | None = None
    condition: tuple[RelativeCondition, ...] | RelativeCondition | None = None
    date: DateText = None


class Encounter(AboutPatient):
    setting: Coding | None = field(default=None, name="class")
    type: Concepts = None
    period: Period | None = None
    reason_code: Concepts = None


class Issue(Element):
    severity: str | None = None
    code: str | None = None
    details: CodeableConcept | None = None
    diagnostics: str | None = None


class OperationOutcome(Resource):
    issue: tuple[Issue, ...] | Issue | None = None


AnyResource = (
    Patient
    | Observation
    | DiagnosticReport
    | Condition
    | Procedure
    | Medication
    | MedicationRequest
    | MedicationStatement
    | ServiceRequest
    | FamilyMemberHistory
    | Encounter
    | OperationOutcome
)
