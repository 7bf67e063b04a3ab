"""Diagnoses, procedures and the answers to questions, as findings in the chart.

A diagnosis of one visit, or a procedure with one date, is current for 300 days. A diagnosis is read by name if its
code is missing, local, generic such as "Problem", or an unlisted SNOMED CT code. Under the first three, "Pregnant" and
the exact name of any listed SNOMED CT concept also count.
"""

from typing import NamedTuple

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import ICD_9_CM, SNOMED, Certainty, CodeableConcept, code_of, each
from glycue.chart.dates import UNDATED, When
from glycue.chart.facts import Finding
from glycue.chart.names import diabetes_named, mentions_diabetes, might_be_diabetes, names_pregnancy, names_prevention
from glycue.chart.notes import SetAside
from glycue.chart.terminology import Terminology, unrecognised

QUESTIONS = {"smoking", "pregnancy_status", "due_date", "fasting_status"}
# By question: the finding for yes, and for no.
_YES_OR_NO = {"fasting_status": ("fasting", "not_fasting"), "pregnancy_status": ("pregnancy", "not_pregnant")}
_YES = {"y", "yes", "fasting", "pregnant"}
_NO = {"n", "no", "non-fasting", "not fasting", "not_fasting", "not pregnant", "not_pregnant"}
_OVERDUE_DAYS = 14
# Nobody closes the diagnosis of one visit, or a procedure with a single date, so these lapse.
_MENTION_LASTS_DAYS = 300
_DIABETES, _NOT_DIABETES, _GENERIC = frozenset({"diabetes"}), "not_diabetes", frozenset({"generic_problem"})
REFERRAL = frozenset({"prevention_referral"})
REASONS_READ = frozenset({"diabetes", "prediabetes"})
"""Of the reason for a visit or a drug. Others mislead: a visit after a birth still has the pregnancy for its reason."""


class Answer(NamedTuple):
    """The answer to a question, in whichever form it came."""

    coded: CodeableConcept | None = None
    text: str | None = None
    is_yes: bool | None = None
    day: When = UNDATED
    status: str | None = None
    """Of smoking, where it was given in words."""


def diagnoses_in(code: CodeableConcept | None, terminology: Terminology) -> frozenset[str] | None:
    """The concepts of a diagnosis, or None if it is not known what the diagnosis is.

    A listed code overrules the name, and so does any ICD code, since the value sets hold all of ICD's that matter.
    """
    if not code:
        return None
    concepts = _diagnoses_in(code, terminology)
    certainties = {code_of(coding, is_diagnosis=True).certainty for coding in each(code.coding)}
    if Certainty.EXCLUDED in certainties:
        return frozenset()
    if concepts and Certainty.PAST in certainties:
        return None
    if concepts and concepts >= _DIABETES and Certainty.SUSPECTED in certainties:
        return concepts - _DIABETES | {"diabetes_unconfirmed"}
    return concepts


def _diagnoses_in(code: CodeableConcept, terminology: Terminology) -> frozenset[str] | None:
    names, table = code.names(), terminology.conditions
    about_diabetes = [name for name in names if mentions_diabetes(name)]
    coded, is_settled, is_known = frozenset[str](), False, False
    for coding in each(code.coding):
        found = code_of(coding, is_diagnosis=True)
        own = table.lookup(coding.system or "", str(coding.code).strip()) if coding.system != found.system else None
        concepts = own or table.lookup(found.system, found.code)
        # Only its shape says that it is ICD, and its name says that it is something else.
        if concepts >= _GENERIC or (
            found.is_guessed and not own and concepts >= _DIABETES and names and not about_diabetes
        ):
            continue
        coded |= concepts - _DIABETES if _NOT_DIABETES in concepts else concepts
        is_known |= found.is_standard
        is_settled |= found.is_standard and found.system != SNOMED
    named = _diabetes_named(about_diabetes, terminology) if about_diabetes and not coded >= _DIABETES else None
    if coded or is_settled:
        coded -= {_NOT_DIABETES}
        # Neither is believed where the code is of another disease and the name is plainly of diabetes.
        return None if named and named >= _DIABETES and not coded else coded
    if about_diabetes:
        is_irrelevant = named is None and is_known and not any(map(might_be_diabetes, about_diabetes))
        return frozenset() if is_irrelevant else named
    if is_known:
        return frozenset()
    listed = next(filter(None, (table.named(name) - _GENERIC for name in names)), None)
    return listed or (frozenset({"pregnancy"}) if any(map(names_pregnancy, names)) else None)


def _diabetes_named(names: list[str], terminology: Terminology) -> frozenset[str] | None:
    """What these names say. One that denies or doubts diabetes, or cannot be read, overrules one that states it."""
    stated, is_unclear = frozenset[str](), False
    for name in names:
        if (said := diabetes_named(name)) is None:
            listed = terminology.conditions.named(name)
            is_unclear |= "diabetes" not in listed or _NOT_DIABETES in listed
            stated |= listed & {"diabetes", "diabetes_remission"}
        elif said >= _DIABETES:
            stated |= said
        else:
            return said
    return None if is_unclear else stated


def is_referral(code: CodeableConcept | None, terminology: Terminology) -> bool:
    """Whether an order or a procedure is of a diabetes prevention program. Most have only a local code and a name."""
    return procedures_in(code, terminology) >= REFERRAL


def procedures_in(code: CodeableConcept | None, terminology: Terminology) -> frozenset[str]:
    """The concepts of a procedure. ICD-9-CM has one address for both its lists, and procedure 25.01 is no diabetes."""
    if code and any(map(names_prevention, code.names())):
        return REFERRAL
    if not (code and terminology.conditions.match(code)):
        return frozenset()
    codings = tuple(coding for coding in each(code.coding) if code_of(coding).system != ICD_9_CM)
    return terminology.conditions.match(CodeableConcept(codings))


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
    finding = Finding(start, finding.source, active, end, finding.diagnosed, lapses)
    for concept in concepts:
        chart.findings["diabetes_unconfirmed" if concept == "diabetes" and not is_confirmed else concept].append(
            finding
        )


def add_answer(chart: ChartBuilder, question: str, answer: Answer, when: When, source: str) -> None:
    """Adds what a patient said or was found to be: a smoker, pregnant, fasting."""
    if not chart.has_happened(when, source):
        return
    if when is UNDATED:
        chart.ignore(source, SetAside.NO_DATE())
    elif question == "smoking":
        in_words = [f"smoking_{answer.status}"] if answer.status else []
        if statuses := smoking_statuses(answer.coded, chart.terminology) or in_words:
            chart.findings[min(statuses)].append(Finding(when, source))
        else:
            chart.ignore(source, SetAside.UNKNOWN_SMOKING(answer=unrecognised(answer.coded)))
    elif question == "due_date":
        if answer.day is not UNDATED:
            chart.findings["pregnancy"].append(Finding(when, source, chart.days_since(answer.day.day) <= _OVERDUE_DAYS))
    elif (is_yes := _yes_or_no(answer, chart.terminology)) is not None:
        if_yes, if_no = _YES_OR_NO[question]
        chart.findings[if_yes if is_yes else if_no].append(Finding(when, source, active=True))


def question_answered(answer: CodeableConcept | None, terminology: Terminology) -> str | None:
    """The question that a coded answer shows itself to be about, where its Observation's own code does not say."""
    if smoking_statuses(answer, terminology):
        return "smoking"
    return "pregnancy_status" if _is_pregnant(answer, terminology) is not None else None


def _is_pregnant(answer: CodeableConcept | None, terminology: Terminology) -> bool | None:
    said = terminology.answers.match(answer) | terminology.conditions.match(answer)
    return False if "not_pregnant" in said else True if said & {"pregnant", "pregnancy"} else None


def smoking_statuses(answer: CodeableConcept | None, terminology: Terminology) -> list[str]:
    return [concept for concept in terminology.answers.match(answer) if concept.startswith("smoking_")]


def _yes_or_no(answer: Answer, terminology: Terminology) -> bool | None:
    texts = answer.coded.names() if answer.coded else [answer.text or ""]
    said = terminology.answers.match(answer.coded) or {text.strip().lower() for text in texts}
    if said & (_YES | _NO):
        return bool(said & _YES)
    return _is_pregnant(answer.coded, terminology) if answer.is_yes is None else answer.is_yes
