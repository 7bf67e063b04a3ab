"""Observations whose value is an answer: smoking, pregnancy and fasting."""

from glycue.fhir_mappers.chart import Finding
from glycue.fhir_mappers.dates import UNDATED, When, first_date
from glycue.fhir_mappers.quantities import UnusableError
from glycue.fhir_mappers.reading import Reader
from glycue.fhir_mappers.resources import CodeableConcept, Component, Observation
from glycue.fhir_mappers.terminology import describe_codes

QUESTIONS = {"smoking", "pregnancy_status", "due_date", "fasting_status"}
# By question: the finding for yes, and for no.
_YES_OR_NO = {"fasting_status": ("fasting", "not_fasting"), "pregnancy_status": ("pregnancy", "not_pregnant")}
_YES = {"y", "yes", "fasting", "pregnant"}
_NO = {"n", "no", "non-fasting", "not fasting", "not_fasting", "not pregnant", "not_pregnant"}
_OVERDUE_DAYS = 14


def is_assertion(code: CodeableConcept | None) -> bool:
    return code is not None and "assertion" in code.codes()


def is_smoking_answer(observation: Observation, reader: Reader) -> bool:
    """C-CDA codes smoking status as ASSERTION; only the answer shows what it is about."""
    if not (observation.value_codeable_concept and is_assertion(observation.code)):
        return False
    return bool(_smoking_statuses(observation, reader))


def read_answer(question: str, part: Observation | Component, when: When, source: str, reader: Reader) -> None:
    if when is UNDATED:
        raise UnusableError("no valid date")
    findings = reader.chart.findings
    if question == "smoking":
        if not (statuses := _smoking_statuses(part, reader)):
            raise UnusableError(f"smoking status: {describe_codes(part.value_codeable_concept)}")
        findings[min(statuses)].append(Finding(when, source))
    elif question == "due_date":
        if (due := first_date(part.value_date_time)) is not UNDATED:
            findings["pregnancy"].append(Finding(when, source, reader.chart.days_since(due.day) <= _OVERDUE_DAYS))
    elif (is_yes := _yes_or_no(part, reader)) is not None:
        if_yes, if_no = _YES_OR_NO[question]
        findings[if_yes if is_yes else if_no].append(Finding(when, source, active=True))


def _smoking_statuses(part: Observation | Component, reader: Reader) -> list[str]:
    answers = reader.terminology.answers.match(part.value_codeable_concept)
    return [answer for answer in answers if answer.startswith("smoking_")]


def _yes_or_no(part: Observation | Component, reader: Reader) -> bool | None:
    concept = part.value_codeable_concept
    texts = concept.names() if concept else [part.value_string or ""]
    said = reader.terminology.answers.match(concept) or {text.strip().lower() for text in texts}
    return True if said & _YES else False if said & _NO else part.value_boolean
