"""Which drug a prescription is for, and whether the patient still takes it."""

import re
from functools import lru_cache
from typing import NamedTuple

from glycue.chart.builder import ChartBuilder
from glycue.chart.code_systems import CodeableConcept, each, is_standard
from glycue.chart.dates import UNDATED, When, last_possible_day
from glycue.chart.facts import Drug
from glycue.chart.names import LONGEST_NAME
from glycue.chart.notes import SetAside
from glycue.chart.terminology import DRUG_NAME, CodeTable
from glycue.messages import Message, RecordText

_WORD = re.compile(r"[a-z]+")
# The names of other drugs' classes.
_NOT_INSULIN = re.compile(r"non.?insulin|insulin.(like|respons|sensiti|secret|releas|resist|indep)")
_EQUIPMENT = re.compile(r"syring|\bsyr\b|needl|\bndl\b|lancet|sharps|swab|suppl(y|ies)")
_FILLED = re.compile(r"pre.?filled")
_A_NAME = re.compile("[A-Za-z]{4}")
_LONGEST_SHOWN = 80
_SUPPLY_LASTS_DAYS, _STAY_LASTS_DAYS = 365, 90
_NONE = frozenset[str]()
ONLY_FOR_DIABETES = {
    "insulin",
    "sulfonylurea",
    "meglitinide",
    "dpp4_inhibitor",
    "amylin_analogue",
    "glucose_lowering_combination",
}
# These are also given for weight, heart failure, kidney disease, fatty liver or polycystic ovaries.
_ALSO_WITHOUT_DIABETES = {"biguanide", "glp1_ra", "sglt2_inhibitor", "thiazolidinedione", "alpha_glucosidase_inhibitor"}
GLUCOSE_LOWERING = ONLY_FOR_DIABETES | _ALSO_WITHOUT_DIABETES


class DrugIdentity(NamedTuple):
    """What a drug's codes and names say that it is."""

    by_code: frozenset[str] = _NONE
    by_name: frozenset[str] = _NONE
    name: str = ""
    has_standard_code: bool = False

    @classmethod
    def of(cls, concept: CodeableConcept | None, table: CodeTable) -> DrugIdentity:
        names = [name[:LONGEST_NAME] for name in concept.names() or _codes_in_words(concept)] if concept else []
        by_code = table.match(concept)
        # The first name that gives a class decides, since a later one is often that of a class.
        classes = (_classes_named(name.lower(), table) for name in (() if by_code else names))
        by_name = next(filter(None, classes), _NONE)
        return cls(by_code, by_name, names[0] if names else "", is_standard(concept))

    @property
    def classes(self) -> frozenset[str]:
        """Its classes. Whole words of the name count only for products newer than the value sets."""
        return self.by_code or self.by_name

    @property
    def is_known(self) -> bool:
        return bool(self.name) or self.has_standard_code

    def joined(self, other: DrugIdentity) -> DrugIdentity:
        return DrugIdentity(
            self.by_code | other.by_code,
            self.by_name | other.by_name,
            self.name or other.name,
            self.has_standard_code or other.has_standard_code,
        )


def _codes_in_words(concept: CodeableConcept) -> list[str]:
    """The codes that are words, since a local code is sometimes the drug's name."""
    return [
        coding.code for coding in each(concept.coding) if isinstance(coding.code, str) and _A_NAME.search(coding.code)
    ]


@lru_cache(maxsize=4096)
def _classes_named(name: str, table: CodeTable) -> frozenset[str]:
    words = set(_WORD.findall(_NOT_INSULIN.sub("", name)))
    if _EQUIPMENT.search(name) and not _FILLED.search(name):
        words -= {"insulin", "insulins"}
    return _NONE.union(*[table.lookup(DRUG_NAME, word) for word in words])


class Course(NamedTuple):
    """A prescription, or a report that a drug is taken, which its source does not mark as stopped."""

    start: When
    end: When
    is_prescription: bool
    """If so, its end is the last day to collect a supply."""
    inpatient: bool
    status_is_unknown: bool = False
    is_completed: bool = False
    """Some systems mark a prescription so once it is issued. Its end is then the day that its supply runs out."""
    supply_ends: When = UNDATED


def add_drug(chart: ChartBuilder, drug: DrugIdentity, course: Course, source: str) -> None:
    """Adds a drug of one of Glycue's classes, unless it has lapsed."""
    if drug.is_known and not drug.classes:
        chart.has_uncoded_drugs |= not (drug.has_standard_code or _why_lapsed(course, chart))
    elif why := _why_lapsed(course, chart):
        chart.ignore(source, why)
        add_past_drug(chart, drug, course, source)
    elif not drug.classes:
        part = "medicationRequests" if course.is_prescription else "medicationStatements"
        chart.ignore(source, SetAside.UNKNOWN_DRUG(), lost=part)
    elif chart.has_happened(course.start, source):
        chart.drugs.append(_as_fact(drug, course, source))


def add_past_drug(chart: ChartBuilder, drug: DrugIdentity, course: Course, source: str) -> None:
    if drug.classes:
        chart.past_drugs.append(_as_fact(drug, course, source))


def _as_fact(drug: DrugIdentity, course: Course, source: str) -> Drug:
    name = drug.name[:_LONGEST_SHOWN] or " and ".join(sorted(drug.classes)).replace("_", " ")
    ends = None if course.supply_ends is UNDATED else course.supply_ends.day
    return Drug(drug.classes, RecordText(name, "a diabetes drug"), course.start, source, course.inpatient, ends)


def _why_lapsed(course: Course, chart: ChartBuilder) -> Message | None:
    """Why it is taken to be over. Old orders are left open, and one for insulin would stop all screening for good."""
    start, end, grace_days = (
        course.start,
        course.end,
        _SUPPLY_LASTS_DAYS * (course.is_prescription and not course.is_completed),
    )
    if end is not UNDATED and chart.days_since(last_possible_day(end)) > grace_days:
        return SetAside.ENDED(end=end.text)
    age = 0 if start is UNDATED else chart.days_since(start.day)
    if course.inpatient and age > _STAY_LASTS_DAYS:
        return SetAside.OLD_INPATIENT_ORDER(start=start.text)
    if course.status_is_unknown and age > 2 * _SUPPLY_LASTS_DAYS:
        return SetAside.LONG_UNKNOWN(start=start.text)
    return None
