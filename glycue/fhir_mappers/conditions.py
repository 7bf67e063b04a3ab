"""Conditions and Procedures as findings."""

import re
from collections.abc import Iterable

from glycue.fhir_mappers.chart import Chart, Finding
from glycue.fhir_mappers.dates import UNDATED, When, first_date
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import CodeableConcept, Condition, Period, Procedure, codes_of
from glycue.fhir_mappers.terminology import Terminology, describe_codes, is_standard

_NOT_A_FINDING = {"refuted", "entered-in-error"}
_NOT_CONFIRMED = {"unconfirmed", "provisional", "differential"}
_OVER = {"resolved", "inactive", "remission"}
_NOT_PERFORMED = {"preparation", "not-done", "entered-in-error"}
# Nobody closes the diagnosis of one visit, or a procedure with a single date, so these lapse.
_MENTION_LASTS_DAYS = 300
_TYPE = r"type (?:1|2|i|ii)"
_DIABETES_IN_WORDS = re.compile(
    rf"(?:(?:{_TYPE} )?diabetes(?: mellitus)?(?:,? {_TYPE})?|t[12]dm|dm ?[12])"
    r"(?:,? (?:with|without|uncontrolled|controlled)\b.*| \((?:[a-z]+[-/])?(?:hcc|disorder)\))?",
    re.IGNORECASE,
)


def diagnoses_in(code: CodeableConcept | None, terminology: Terminology) -> frozenset[str] | None:
    """The concepts of a diagnosis, or None if it is not known what the diagnosis is."""
    if (concepts := terminology.conditions.match(code)) or is_standard(code):
        return concepts
    # Where there is a code, it overrules the text. Without one, only the bare name of the disease counts.
    if code and any(_DIABETES_IN_WORDS.fullmatch(name.strip()) for name in code.names()):
        return frozenset({"diabetes"})
    return None


def read_conditions(conditions: Iterable[Condition], reader: Reader) -> None:
    chart = reader.chart
    for condition in conditions:
        concepts = diagnoses_in(condition.code, reader.terminology)
        if concepts == frozenset():
            continue
        verification, status = _codes(condition.verification_status), _codes(condition.clinical_status)
        if retracted := (verification | status) & _NOT_A_FINDING:
            chart.ignore(condition.source, min(retracted))
        elif concepts is None:
            chart.ignore(condition.source, describe_codes(condition.code), lost="Condition")
        elif "diabetes" in concepts and verification & _NOT_CONFIRMED:
            _add(condition, concepts - {"diabetes"} | {"diabetes_unconfirmed"}, chart)
        elif "differential" in verification:
            chart.ignore(condition.source, "a differential diagnosis")
        else:
            _add(condition, concepts, chart)


def _add(condition: Condition, concepts: frozenset[str], chart: Chart) -> None:
    onset, abatement = condition.onset_period or Period(), condition.abatement_period or Period()
    start = first_date(condition.onset_date_time, onset.start, onset.end, condition.recorded_date)
    if start.day > chart.now.last_day and (recorded := first_date(condition.recorded_date)) is not UNDATED:
        start = min(start, recorded)
    end = first_date(condition.abatement_date_time, abatement.end, abatement.start)
    categories = codes_of(condition.category)
    status = _codes(condition.clinical_status)
    of_one_visit = "encounter-diagnosis" in categories and "problem-list-item" not in categories
    active = not status & _OVER and (_is_fresh(start, chart) if of_one_visit else True)
    _record(concepts, Finding(start, condition.source, active, end), chart)


def read_procedures(procedures: Iterable[Procedure], reader: Reader) -> None:
    chart = reader.chart
    for procedure in procedures:
        if not (concepts := reader.terminology.conditions.match(procedure.code)):
            continue
        if procedure.status in _NOT_PERFORMED:
            chart.ignore(procedure.source, procedure.status)
            continue
        period = procedure.performed_period or Period()
        start = first_date(procedure.performed_date_time, period.start, period.end)
        active = procedure.status == "in-progress" or _is_fresh(start, chart)
        _record(concepts, Finding(start, procedure.source, active, first_date(period.end)), chart)


def _record(concepts: frozenset[str], finding: Finding, chart: Chart) -> None:
    if not chart.has_happened(finding.start, finding.source):
        return
    if finding.end.day > chart.now.last_day:
        finding.active, finding.end = True, UNDATED
    elif finding.end is not UNDATED:
        finding.active = False
    for concept in concepts:
        chart.findings[concept].append(finding)


def _is_fresh(start: When, chart: Chart) -> bool:
    return chart.days_since(start.day) <= _MENTION_LASTS_DAYS


def _codes(status: CodeableConcept | str | None) -> set[str]:
    """Before R4, and in some converters since, a status is a bare string."""
    if isinstance(status, CodeableConcept):
        return status.codes() if status.coding else {(status.text or "").lower()}
    return {status.lower()} if status else set()
