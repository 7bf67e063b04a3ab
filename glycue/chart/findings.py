"""Diagnoses, procedures and the answers to questions, as findings in the chart."""

import re
from typing import NamedTuple

from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import UNDATED, When
from glycue.chart.facts import Finding
from glycue.chart.notes import SetAside
from glycue.chart.terminology import CodeableConcept, Terminology, is_standard, unrecognised

QUESTIONS = {"smoking", "pregnancy_status", "due_date", "fasting_status"}
# By question: the finding for yes, and for no.
_YES_OR_NO = {"fasting_status": ("fasting", "not_fasting"), "pregnancy_status": ("pregnancy", "not_pregnant")}
_YES = {"y", "yes", "fasting", "pregnant"}
_NO = {"n", "no", "non-fasting", "not fasting", "not_fasting", "not pregnant", "not_pregnant"}
_OVERDUE_DAYS = 14
# Nobody closes the diagnosis of one visit, or a procedure with a single date, so these lapse.
_MENTION_LASTS_DAYS = 300
_TYPE = r"type (?:1|2|i|ii)"
_DIABETES_IN_WORDS = re.compile(
    rf"(?:(?:{_TYPE} )?diabetes(?: mellitus)?(?:,? {_TYPE})?|t[12]dm|dm ?[12])"
    r"(?:,? (?:with|without|uncontrolled|controlled)\b.*| \((?:[a-z]+[-/])?(?:hcc|disorder)\))?",
    re.IGNORECASE,
)


class Answer(NamedTuple):
    """The answer to a question, in whichever form it came."""

    coded: CodeableConcept | None = None
    text: str | None = None
    is_yes: bool | None = None
    day: When = UNDATED


def diagnoses_in(code: CodeableConcept | None, terminology: Terminology) -> frozenset[str] | None:
    """The concepts of a diagnosis, or None if it is not known what the diagnosis is."""
    if (concepts := terminology.conditions.match(code)) or is_standard(code):
        return concepts
    # Where there is a code, it overrules the text. Without one, only the bare name of the disease counts.
    if code and any(_DIABETES_IN_WORDS.fullmatch(name.strip()) for name in code.names()):
        return frozenset({"diabetes"})
    return None


def add_finding(
    chart: ChartBuilder, concepts: frozenset[str], finding: Finding, *, lapses: bool, is_confirmed: bool = True
) -> None:
    """Adds a diagnosis or a procedure. One that `lapses` is a mention at one visit, and not a standing problem."""
    start, active, end = finding.start, finding.active, finding.end
    if start.day > chart.now.last_day and finding.diagnosed and finding.diagnosed is not UNDATED:
        start = min(start, finding.diagnosed)
    if not chart.has_happened(start, finding.source):
        return
    if end.day > chart.now.last_day:
        active, end = True, UNDATED
    elif end is not UNDATED or (lapses and chart.days_since(start.day) > _MENTION_LASTS_DAYS):
        active = False
    finding = Finding(start, finding.source, active, end, finding.diagnosed)
    for concept in concepts:
        chart.findings["diabetes_unconfirmed" if concept == "diabetes" and not is_confirmed else concept].append(
            finding
        )


def add_answer(chart: ChartBuilder, question: str, answer: Answer, when: When, source: str) -> None:
    """Adds what a patient said or was found to be: a smoker, pregnant, fasting."""
    if when is UNDATED:
        chart.ignore(source, SetAside.NO_DATE())
    elif question == "smoking":
        if statuses := smoking_statuses(answer.coded, chart.terminology):
            chart.findings[min(statuses)].append(Finding(when, source))
        else:
            chart.ignore(source, SetAside.UNKNOWN_SMOKING(answer=unrecognised(answer.coded)))
    elif question == "due_date":
        if answer.day is not UNDATED:
            chart.findings["pregnancy"].append(Finding(when, source, chart.days_since(answer.day.day) <= _OVERDUE_DAYS))
    elif (is_yes := _yes_or_no(answer, chart.terminology)) is not None:
        if_yes, if_no = _YES_OR_NO[question]
        chart.findings[if_yes if is_yes else if_no].append(Finding(when, source, active=True))


def smoking_statuses(answer: CodeableConcept | None, terminology: Terminology) -> list[str]:
    return [concept for concept in terminology.answers.match(answer) if concept.startswith("smoking_")]


def _yes_or_no(answer: Answer, terminology: Terminology) -> bool | None:
    texts = answer.coded.names() if answer.coded else [answer.text or ""]
    said = terminology.answers.match(answer.coded) or {text.strip().lower() for text in texts}
    return True if said & _YES else False if said & _NO else answer.is_yes
