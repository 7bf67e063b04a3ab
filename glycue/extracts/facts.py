"""The rows of long tables as a chart. What a code means is worked out once, for all its rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from math import isfinite
from typing import NamedTuple

from glycue.chart import code_systems
from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import CodeableConcept, Coding, code_of
from glycue.chart.dates import UNDATED, Now, When, first_date, shifted
from glycue.chart.drugs import Course, DrugIdentity, add_drug
from glycue.chart.facts import NO_ID, Chart, Finding
from glycue.chart.findings import (
    QUESTIONS,
    Answer,
    add_answer,
    add_finding,
    diagnoses_in,
    procedures_in,
    smoking_statuses,
)
from glycue.chart.results import Quantity, Sample, add_result, concept_of, grows_old
from glycue.chart.terminology import Terminology, unrecognised
from glycue.predictors.glycemia import ASSAYS
from glycue.predictors.units import unit_named
from glycue.tables import answers
from glycue.tables.answers import BadCellError, VagueError, words

_SYSTEMS = {
    "loinc": code_systems.LOINC,
    **dict.fromkeys(("snomed", "snomedct", "sct"), code_systems.SNOMED),
    "rxnorm": code_systems.RXNORM,
    "atc": code_systems.ATC,
    "icd10": code_systems.ICD_10,
    "icd10cm": code_systems.ICD_10_CM,
    **dict.fromkeys(("icd9", "icd9cm"), code_systems.ICD_9_CM),
}
_SETTINGS = {
    **dict.fromkeys(("inpatient", "ip", "imp", "emergency", "emer", "ed", "er", "observation", "i", "e"), True),
    **dict.fromkeys(("outpatient", "op", "amb", "ambulatory", "office", "clinic", "o"), False),
}
_STANDING = {"diabetes", "diabetes_remission", "prediabetes", "advanced_illness", "excluded", "ckd_stage5_or_esrd"}
"""A table seldom says that a diagnosis is over. These are taken to stand, and any other to lapse as a visit's does."""
_BETWEEN_DIAGNOSES = re.compile(r"\s*[,;]\s*(?=[A-Z]?\d\d)|[\s|/]+(?=[A-Z]\d\d|\d{3}\.)")
_PLACEHOLDER = re.compile(r"0|1[0-8]|1900")
"""What databases write for no date, such as 1900-01-01."""
_BLOOD_PRESSURE = "bp_panel"
_when = lru_cache(maxsize=2**16)(first_date)


class Entry(NamedTuple):
    """What all the rows with one code, name, unit and setting have in common."""

    table: str
    code: CodeableConcept
    unit: str | None
    inpatient: bool
    source: str
    concept: str | None = None
    """Of a result."""
    concepts: frozenset[str] | None = frozenset()
    """Of a diagnosis or a procedure. None if it is not known what the diagnosis is."""
    drug: DrugIdentity | None = None
    ucum: str | None = None
    grace_days: int = 0
    """How long a drug is taken to outlast its end."""

    @property
    def counts(self) -> bool:
        is_idle_drug = self.drug and self.drug.has_standard_code and not self.drug.classes
        return bool(self.concept or self.concepts != frozenset() or (self.drug and not is_idle_drug))

    @property
    def grows_old(self) -> bool:
        """Whether its rows from before every look-back can change nothing."""
        return bool(self.concept and grows_old(self.concept))


Row = tuple[int, str | None, str | None, float | None, str | None]
"""The place of its entry, its date and end, and its value as a number or else as text."""


class Person(NamedTuple):
    """A row of `patients`."""

    patient: str
    birth_date: str | None
    death_date: str | None
    sex: str | None
    race: str | None
    ethnicity: str | None


def code_in(table: str, coding: Sequence[str | None]) -> CodeableConcept:
    """The concept of a row, given the columns of `CODING`."""
    system, code, name, source_system, source_code = coding
    # OMOP's query gives the source's code in both places where there is no standard one.
    system = system or (source_system if code == source_code else None)
    codes = _BETWEEN_DIAGNOSES.split(code) if code and table == "diagnoses" else [code]
    pairs = dict.fromkeys([*((system, own) for own in codes), (source_system, source_code)])
    codings = tuple(_coding(table, own_system, own) for own_system, own in pairs if own)
    if not codings and name and table == "results":
        codings = (Coding(code_systems.LOCAL, name),)
    is_just_the_code = name == code and any(code_of(each, is_diagnosis=True).is_standard for each in codings)
    return CodeableConcept(codings, None if is_just_the_code else name)


def _coding(table: str, system: str | None, code: str) -> Coding:
    if system:
        return Coding(_SYSTEMS.get(words(system).replace(" ", ""), system), code)
    is_standard = code_of(Coding(None, code), is_diagnosis=table == "diagnoses").is_standard
    return Coding(None if is_standard else code_systems.LOCAL, code)


def entry_for(
    table: str, code: CodeableConcept, unit: str | None, setting: str | None, place: int, terminology: Terminology
) -> Entry:
    """Raises BadCellError for a setting that is neither yes nor no."""
    inpatient = _SETTINGS[said] if (said := words(setting or "")) in _SETTINGS else answers.yes_or_no(setting or "")
    entry = Entry(table, code, unit, bool(inpatient), f"{table}/{place} {NO_ID}")
    if table == "medications":
        return entry._replace(drug=DrugIdentity.of(code, terminology.medications))
    if table != "results":
        return entry._replace(concepts=(diagnoses_in if table == "diagnoses" else procedures_in)(code, terminology))
    concept = concept_of(code, terminology)
    if not concept and _BLOOD_PRESSURE in terminology.observations.match(code):
        concept = _BLOOD_PRESSURE
    elif not concept and smoking_statuses(code, terminology):
        concept = "smoking"
    is_admitted = entry.inpatient and concept in ASSAYS and concept != "hba1c"
    return entry._replace(concept=concept, inpatient=is_admitted, ucum=unit_named(unit or ""))


@lru_cache(maxsize=4096)
def origin(text: str | None, terminology: Terminology) -> frozenset[str]:
    """The race or ethnicity in a cell, by its CDC code or in words. Raises BadCellError."""
    return terminology.races.lookup(code_systems.CDC_RACE, text or "") or frozenset(
        filter(None, [answers.race(text or "")])
    )


@lru_cache(maxsize=4096)
def _details(
    sex: str | None, race: str | None, ethnicity: str | None, terminology: Terminology
) -> tuple[str | None, set[str], set[str]]:
    """What can be read of the three. The rest is unknown."""
    known_sex, races, ethnicities = None, set[str](), set[str]()
    with suppress(BadCellError):
        known_sex = answers.sex(sex or "")
    with suppress(BadCellError):
        races |= origin(race, terminology)
    with suppress(BadCellError):
        is_coded = terminology.races.lookup(code_systems.CDC_RACE, ethnicity or "")
        ethnicities |= is_coded or ({"hispanic"} if answers.is_hispanic(ethnicity or "") else set())
    return known_sex, races, ethnicities


def read_chart(
    person: Person, rows: Iterable[Row], entries: Mapping[int, Entry], terminology: Terminology, now: Now
) -> Chart:
    chart = ChartBuilder(person.patient, now, terminology)
    details = _details(person.sex, person.race, person.ethnicity, terminology)
    died = first_date(person.death_date) if person.death_date and not _PLACEHOLDER.match(person.death_date) else None
    chart.set_person(f"patients/{NO_ID}", first_date(person.birth_date), *details, died)
    for place, day, end, number, text in rows:
        entry, when = entries[place], _when(day)
        if not (concept := entry.concept):
            (_add_drug if entry.drug else _add_finding)(
                chart, entry, when, _when(None if not end or _PLACEHOLDER.match(end) else end)
            )
        elif concept in QUESTIONS:
            add_answer(chart, concept, _answer(entry, text if number is None else f"{number:.0f}"), when, entry.source)
        elif concept == _BLOOD_PRESSURE:
            for part, value in zip(("sbp", "dbp"), text.split("/"), strict=False) if text else ():
                add_result(chart, part, None, Quantity(value, None, "mm[Hg]"), Sample(when, entry.source))
        elif text or (number is not None and isfinite(number)):
            quantity = Quantity(text or number, None, entry.unit, entry.ucum)
            add_result(chart, concept, entry.code, quantity, Sample(when, entry.source, None, False, entry.inpatient))
    return chart.build()


def _answer(entry: Entry, text: str | None) -> Answer:
    """The answer to a question: a code, or words, or with no value the row's own code."""
    if not text:
        return Answer(entry.code)
    coded = CodeableConcept(Coding(None, text), text)
    with suppress(BadCellError):
        if entry.concept == "smoking":
            return Answer(coded, status=_smoking(text))
        return Answer(coded, text, answers.yes_or_no(text))
    return Answer(coded, text, day=first_date(text))


@lru_cache(maxsize=4096)
def _smoking(text: str) -> str | None:
    try:
        return answers.smoking(text)
    except VagueError:
        return "not_current" if words(text).startswith("n") else None


def _add_finding(chart: ChartBuilder, entry: Entry, start: When, end: When) -> None:
    if entry.concepts is None:
        chart.ignore(entry.source, unrecognised(entry.code), lost="conditions")
        return
    is_diagnosis = entry.table == "diagnoses"
    finding = Finding(start, entry.source, True, end, start if is_diagnosis else None)
    add_finding(chart, entry.concepts, finding, lapses=not is_diagnosis or entry.concepts.isdisjoint(_STANDING))


def _add_drug(chart: ChartBuilder, entry: Entry, start: When, end: When) -> None:
    has_room = end is not UNDATED and (date.max - end.day).days > entry.grace_days > 0
    last = _when(shifted(end.day, entry.grace_days).isoformat()) if has_room else end
    course = Course(start, last, True, entry.inpatient, is_completed=True, supply_ends=end)
    add_drug(chart, entry.drug or DrugIdentity(), course, entry.source)
