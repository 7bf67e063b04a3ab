"""Observations, and those inside reports, as results and answers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import structs

from glycue.chart.code_systems import CodeableConcept, each, is_standard
from glycue.chart.dates import UNDATED, When, first_date
from glycue.chart.facts import Finding
from glycue.chart.findings import QUESTIONS, Answer, add_answer, question_answered
from glycue.chart.notes import SetAside
from glycue.chart.results import Quantity, Sample, add_result, assay_of, concept_of, grows_old
from glycue.chart.terminology import Terminology, unrecognised
from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.encounters import setting_named, setting_of
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import (
    Component,
    Concepts,
    Encounter,
    Observation,
    Period,
    Report,
    ServiceRequest,
    contained,
)
from glycue.predictors.glycemia import ASSAYS

# A preliminary result, or one whose status a converter lost, is still a real measurement.
_USABLE = {"final", "amended", "corrected", "preliminary", "unknown", ""}
_CORRECTED = {"amended", "corrected"}
_NO_RESULT = {"entered-in-error", "cancelled", "registered"}
_MOST_ORDERS, _LONGEST_CATEGORY = 10, 10_000

Part = Observation | Component


def read_observations(observations: Iterable[Observation], reader: Reader) -> None:
    for observation in observations:
        _read(observation, observation.source, reader)
        if observation.contained:
            read_reports([observation], reader)


def read_reports(reports: Iterable[Report], reader: Reader) -> None:
    """Reads the Observations that each contains. They take its date and its encounter if they have none."""
    for report in reports:
        status = (report.status or "").lower()
        for inner in contained(Observation, report):
            source = f"{report.source}#{inner.id or ''}"
            if status in _NO_RESULT - {"registered"}:
                _withdraw(inner, source, status, reader, _when(inner, reader, _when(report, reader)))
            elif reader.subject.is_someone_else(inner.subject):
                reader.chart.ignore(source, SetAside.ANOTHER_PATIENT(), lost="results")
            else:
                inner.encounter = inner.encounter or report.encounter
                _read(inner, source, reader, _when(report, reader))


def parts_to_read(observation: Observation, terminology: Terminology) -> list[tuple[str, Part]]:
    """What Glycue can use of an Observation, itself or its components, each with its concept."""
    concept = concept_of(observation.code, terminology)
    parts: list[tuple[str, Part]] = [(concept, observation)] if concept else []
    if observation.component:
        parts += [(own, part) for part in each(observation.component) if (own := concept_of(part.code, terminology))]
    if not parts and (answer := observation.value_codeable_concept) and is_assertion(observation.code, terminology):
        parts += [(question, observation)] if (question := question_answered(answer, terminology)) else []
    return parts


def is_assertion(code: CodeableConcept | None, terminology: Terminology) -> bool:
    """Whether only the value shows what it is about, as with C-CDA's smoking status and pregnancy."""
    return code is not None and ("assertion" in code.codes() or "generic_problem" in terminology.conditions.match(code))


def _read(observation: Observation, source: str, reader: Reader, otherwise: When = UNDATED) -> None:
    chart = reader.chart
    if not (parts := parts_to_read(observation, chart.terminology)):
        if not (is_standard(observation.code) or chart.terminology.observations.match(observation.code)):
            chart.ignore(source, unrecognised(observation.code))
        return None
    when = _when(observation, reader, otherwise)
    if when.day < reader.old_before and when is not UNDATED:
        parts = [part for part in parts if not grows_old(part[0])]
        if not parts:
            return None
    if (status := (observation.status or "").lower()) not in _USABLE:
        if status in _NO_RESULT:
            return _withdraw(observation, source, status, reader, when)
        return chart.ignore(source, SetAside.UNKNOWN_STATUS(), lost=assay_of(parts[0][0]))
    if observation.focus and any(map(reader.subject.is_someone_else, each(observation.focus))):
        return chart.ignore(source, SetAside.ANOTHER_FOCUS())
    specimen = observation.specimen.reference if observation.specimen else None
    sample = Sample(when, source, specimen, status in _CORRECTED)
    for concept, part in parts:
        if concept in QUESTIONS:
            forms = part.value_codeable_concept, part.value_string, part.value_boolean, first_date(part.value_date_time)
            add_answer(chart, concept, Answer(*forms), when, source)
        elif quantity := quantity_in(part):
            details = _in_detail(sample, concept, observation, reader) if concept in ASSAYS else sample
            add_result(chart, concept, part.code, quantity, details)
        elif part is not observation or not (observation.component or observation.has_member):
            chart.ignore(source, SetAside.NO_VALUE())
    return None


def _withdraw(observation: Observation, source: str, status: str, reader: Reader, when: When) -> None:
    """Sets aside what has no result. An HbA1c that was taken back leaves a trace, since it may have been counted."""
    chart = reader.chart
    chart.ignore(source, SetAside.STATUS(status=status))
    assays = {assay_of(concept) for concept, _ in parts_to_read(observation, chart.terminology)}
    if "hba1c" in assays and status != "registered":
        chart.findings["withdrawn_hba1c"].append(Finding(when, source))


def _when(observation: Report, reader: Reader, otherwise: When = UNDATED) -> When:
    if isinstance(usual := observation.effective_date_time, str) and (when := reader.dates[usual]) is not UNDATED:
        return when
    period = observation.effective_period or Period()
    when = first_date(observation.effective_instant, period.start, period.end, observation.issued)
    return otherwise if when is UNDATED else when


def quantity_in(part: Part) -> Quantity | None:
    """The value in whichever field it came, or None if there is none."""
    if quantity := part.value_quantity:
        return None if quantity.value is None else quantity
    if part.value_integer is not None:
        return Quantity(str(part.value_integer))
    text = part.value_string or (part.value_codeable_concept and part.value_codeable_concept.text)
    return Quantity(text) if text else None


def _in_detail(sample: Sample, concept: str, observation: Observation, reader: Reader) -> Sample:
    """The sample of a test of blood sugar, with its orders, and for a glucose its admission."""
    based_on: tuple[str, ...] = ()
    for named in each(observation.based_on)[:_MOST_ORDERS]:
        based_on += (order.source if (order := reader.record.find(ServiceRequest, named.reference)) else "",)
    issued = reader.dates[observation.issued] if isinstance(observation.issued, str) else UNDATED
    admitted = concept != "hba1c" and _was_acute(observation, sample.when, reader)
    return structs.replace(sample, admitted=admitted, based_on=based_on, issued=issued)


def _was_acute(observation: Observation, when: When, reader: Reader) -> bool:
    """Whether its category or its encounter shows a stay or an emergency. With no encounter, its date can."""
    if 0 < len(observation.category) <= _LONGEST_CATEGORY and _is_of_acute_care(bytes(observation.category)):
        return True
    if not observation.encounter:
        return reader.stays.on(when.day) is not None
    if not (encounter := reader.encounter(observation.encounter)) and observation.contained:
        named = observation.encounter.reference
        encounter = next((each for each in contained(Encounter, observation) if named == f"#{each.id}"), None)
    return setting_of(encounter) is not None


@lru_cache(maxsize=64)
def _is_of_acute_care(category: bytes) -> bool:
    with suppress(*UNREADABLE):
        return setting_named(each(msgspec.json.decode(category, type=Concepts))) is not None
    return False


def tests_of_blood_sugar(record: Record, terminology: Terminology) -> Iterator[Observation]:
    """The Observations that are or hold one."""
    for observation in record.resources(Observation):
        parts = (
            part
            for one in (observation, *contained(Observation, observation))
            for part in parts_to_read(one, terminology)
        )
        if any(assay_of(concept) for concept, _ in parts):
            yield observation


def unread_encounters(record: Record, sources: Iterable[str]) -> list[str]:
    """References to the encounters of these Observations, where the record lacks them."""
    found = (record.find(Observation, source) for source in sources)
    references = {each.encounter.reference or "" for each in found if each and each.encounter}
    return sorted(each for each in references if "Encounter/" in each and not record.find(Encounter, each))
