"""Conditions, Procedures and the reasons for visits as findings, and FamilyMemberHistory as relatives."""

from collections.abc import Iterable

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import CodeableConcept, each
from glycue.chart.dates import UNDATED, When, first_date
from glycue.chart.facts import Finding, Relative
from glycue.chart.findings import REASONS_READ, add_finding, diagnoses_in, procedures_in
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology, unrecognised
from glycue.fhir_mappers.encounters import has_happened, setting_of, start_of
from glycue.fhir_mappers.reader import Reader
from glycue.fhir_mappers.resources import (
    Concepts,
    Condition,
    Encounter,
    FamilyMemberHistory,
    Period,
    Procedure,
    RelativeCondition,
    codes_of,
)

_NOT_A_FINDING = {"refuted", "entered-in-error"}
_NOT_CONFIRMED = {"unconfirmed", "provisional", "differential"}
_OVER = {"resolved", "inactive", "remission"}
_NOT_PERFORMED = {"preparation", "not-done", "entered-in-error"}


def read_conditions(conditions: Iterable[Condition], reader: Reader) -> None:
    chart = reader.chart
    for condition in conditions:
        concepts = diagnoses_in(condition.code, chart.terminology)
        if concepts == frozenset():
            continue
        verification, status = _codes(condition.verification_status), _codes(condition.clinical_status)
        if retracted := (verification | status) & _NOT_A_FINDING:
            chart.ignore(condition.source, SetAside.STATUS(status=min(retracted)))
        elif concepts is None:
            chart.ignore(condition.source, unrecognised(condition.code), lost="conditions")
        elif "differential" in verification and "diabetes" not in concepts:
            chart.ignore(condition.source, SetAside.DIFFERENTIAL())
        else:
            categories = codes_of(condition.category)
            of_one_visit = "encounter-diagnosis" in categories and "problem-list-item" not in categories
            if "diabetes" in concepts and "remission" in status:
                concepts |= {"diabetes_remission"}
            finding = _finding(condition, reader, active=not status & _OVER)
            add_finding(chart, concepts, finding, lapses=of_one_visit, is_confirmed=not verification & _NOT_CONFIRMED)


def _finding(condition: Condition, reader: Reader, *, active: bool) -> Finding:
    onset, abatement = condition.onset_period or Period(), condition.abatement_period or Period()
    start = first_date(condition.onset_date_time, onset.start, onset.end, condition.recorded_date)
    if start is UNDATED and setting_of(stay := reader.encounter(condition.encounter)):
        start = start_of(stay)
    end = first_date(condition.abatement_date_time, abatement.end, abatement.start)
    return Finding(start, condition.source, active, end, first_date(condition.recorded_date))


def _codes(status: CodeableConcept | str | None) -> set[str]:
    """The codes of a status. Before R4, and in some converters since, it is a bare string."""
    if isinstance(status, CodeableConcept):
        return status.codes() if status.coding else {(status.text or "").lower()}
    return {status.lower()} if status else set()


def read_visit_reasons(encounters: Iterable[Encounter], reader: Reader) -> None:
    for encounter in encounters:
        if encounter.reason_code and has_happened(encounter):
            read_reasons(encounter.reason_code, start_of(encounter), encounter.source, reader.chart)


def read_reasons(reasons: Concepts, when: When, source: str, chart: ChartBuilder) -> None:
    """Reads the reasons for a visit or a drug as the diagnoses of that day."""
    for reason in each(reasons):
        if concepts := (diagnoses_in(reason, chart.terminology) or frozenset()) & REASONS_READ:
            add_finding(chart, concepts, Finding(when, source, True, diagnosed=when), lapses=True)


def read_procedures(procedures: Iterable[Procedure], reader: Reader) -> None:
    chart = reader.chart
    for procedure in procedures:
        if not (concepts := procedures_in(procedure.code, chart.terminology)):
            continue
        if procedure.status in _NOT_PERFORMED:
            chart.ignore(procedure.source, SetAside.STATUS(status=procedure.status))
            continue
        period = procedure.performed_period or Period()
        start = first_date(procedure.performed_date_time, period.start, period.end)
        finding = Finding(start, procedure.source, True, first_date(period.end))
        add_finding(chart, concepts, finding, lapses=procedure.status != "in-progress")


def read_family(histories: Iterable[FamilyMemberHistory], reader: Reader) -> None:
    chart, terminology = reader.chart, reader.chart.terminology
    for history in histories:
        if history.status == "entered-in-error":
            chart.ignore(history.source, SetAside.STATUS(status=history.status))
            continue
        when = first_date(history.date)
        if not chart.has_happened(when, history.source):
            continue
        present = [condition for condition in each(history.condition) if not _is_denied(condition, terminology)]
        diagnoses = [diagnoses_in(condition.code, terminology) for condition in present]
        diabetes = any(concepts and concepts & {"diabetes", "family_history_diabetes"} for concepts in diagnoses)
        if diabetes or (history.status == "completed" and not history.data_absent_reason and None not in diagnoses):
            relationship = terminology.relatives.match(history.relationship)
            chart.relatives.append(Relative(relationship, diabetes, when, history.source))


def _is_denied(condition: RelativeCondition, terminology: Terminology) -> bool:
    """Whether it is marked Negative in a modifier extension, as Oracle lists what a relative does not have."""
    modifiers = each(condition.modifier_extension)
    return any("negative" in terminology.answers.match(modifier.value_codeable_concept) for modifier in modifiers)
