"""Encounters: which were stays or emergency visits, and what any was for."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from glycue.chart.code_systems import CodeableConcept, Coding, each
from glycue.chart.dates import UNDATED, Span, Spans, When, first_date
from glycue.chart.names import plain
from glycue.fhir_mappers.resources import Encounter

ADMISSION_CLASSES = ("IMP", "ACUTE", "NONAC", "OBSENC", "SS")
ACUTE_CLASSES = (*ADMISSION_CLASSES, "EMER")
# Vendors give their own codes, with names such as these.
_ADMISSION = re.compile(r"inpatient( (encounter|acute|stay|visit|admission))?|(hospital )?admission|observation")
_EMERGENCY = re.compile(r"emergency( (room|department|dept|medicine))?( (visit|encounter|admission))?|e[dr]( visit)?")
_DID_NOT_HAPPEN = {"planned", "cancelled", "entered-in-error"}


class Setting(Enum):
    """Where a patient was too ill for a glucose to be diagnostic."""

    ADMISSION = auto()
    EMERGENCY = auto()


def setting_of(encounter: Encounter | None) -> Setting | None:
    if not encounter:
        return None
    code, display = (encounter.setting.code, encounter.setting.display) if encounter.setting else (None, None)
    if code in ACUTE_CLASSES or code == "AMB":
        return Setting.ADMISSION if code in ADMISSION_CLASSES else Setting.EMERGENCY if code == "EMER" else None
    return setting_named([CodeableConcept(Coding(None, code, display)), *each(encounter.type)])


def setting_named(concepts: Iterable[CodeableConcept]) -> Setting | None:
    """The setting that a class, a type or a category names."""
    names = [plain(name) for concept in concepts for name in (*concept.names(), *concept.codes())]
    if any(map(_ADMISSION.fullmatch, names)):
        return Setting.ADMISSION
    return Setting.EMERGENCY if any(map(_EMERGENCY.fullmatch, names)) else None


def has_happened(encounter: Encounter) -> bool:
    return encounter.status not in _DID_NOT_HAPPEN


def start_of(encounter: Encounter | None) -> When:
    return first_date(encounter.period.start) if encounter and encounter.period else UNDATED


def stays(encounters: Iterable[Encounter]) -> Spans:
    """The days of the stays and emergency visits that have both their dates."""
    acute = [each for each in encounters if each.period and has_happened(each) and setting_of(each)]
    dated = [(start_of(each), first_date(each.period and each.period.end)) for each in acute]
    return Spans(Span(start.day, end.day, "a stay") for start, end in dated if not (start.is_partial or end.is_partial))
