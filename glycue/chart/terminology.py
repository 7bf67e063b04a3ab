"""The value sets: which of Glycue's concepts a code stands for."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated, NamedTuple, Self, TypeVar

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from glycue.chart.notes import SetAside
from glycue.messages import Message
from glycue.predictors.catalogue import MEASURES
from glycue.predictors.units import unit_named

T = TypeVar("T")

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
ATC = "http://www.whocc.no/atc"
ICD_10 = "http://hl7.org/fhir/sid/icd-10"
ICD_10_CM = "http://hl7.org/fhir/sid/icd-10-cm"
ICD_9_CM = "http://hl7.org/fhir/sid/icd-9-cm"
CDC_RACE = "urn:oid:2.16.840.1.113883.6.238"
DRUG_NAME = "text"

_OIDS = {
    "2.16.840.1.113883.6.1": LOINC,
    "2.16.840.1.113883.6.96": SNOMED,
    "SNOMED": SNOMED,
    "2.16.840.1.113883.6.88": RXNORM,
    "2.16.840.1.113883.6.73": ATC,
    "2.16.840.1.113883.6.3": ICD_10,
    "2.16.840.1.113883.6.90": ICD_10_CM,
    "2.16.840.1.113883.6.103": ICD_9_CM,
    "2.16.840.1.113883.5.111": "http://terminology.hl7.org/CodeSystem/v3-RoleCode",
}
_ALIASES = {
    **_OIDS,
    **{f"urn:oid:{oid}": system for oid, system in _OIDS.items()},
    **{system.replace("http:", "https:"): system for system in _OIDS.values()},
    **{f"{system}/": system for system in _OIDS.values()},
    f"{SNOMED}/731000124108": SNOMED,  # The US edition.
    "http://hl7.org/fhir/sid/icd-9": ICD_9_CM,
}
_HIERARCHICAL = frozenset({ICD_10, ICD_10_CM, ICD_9_CM, ATC})
_LONGEST_PREFIX = 7
# A code without a system is read only where its shape leaves one candidate.
_SHAPES = {
    LOINC: re.compile(r"\d{1,6}-\d"),
    SNOMED: re.compile(r"\d{6,18}"),
    ICD_10_CM: re.compile(r"[A-U]\d\d\.\w{1,4}"),
}
_NOTHING: frozenset[str] = frozenset()
_TABLES = ("observations", "answers", "conditions", "medications", "orders", "races", "relatives")


def each(repeating: tuple[T, ...] | T | None) -> tuple[T, ...]:
    """The items of a repeating field. Epic sends some of these as a single object."""
    if isinstance(repeating, tuple):
        return repeating
    return () if repeating is None else (repeating,)


class Coding(Struct, gc=False):
    """A code, in the system that it belongs to."""

    system: str | None = None
    code: str | int | None = None
    display: str | None = None


class CodeableConcept(Struct, gc=False):
    """One thing as a record names it: by any number of codes, and in words."""

    coding: tuple[Coding, ...] | Coding | None = None
    text: str | None = None

    def codes(self) -> set[str]:
        """The bare codes, for statuses and categories, which need no system."""
        return {str(coding.code).lower() for coding in each(self.coding)}

    def names(self) -> list[str]:
        return [name for name in (self.text, *(coding.display for coding in each(self.coding))) if name]


class Row(NamedTuple):
    """One code of a value set."""

    concept: str
    system: str
    code: str


@cache
def _rows(table: str) -> tuple[Row, ...]:
    with (files(__package__) / "value_sets" / f"{table}.csv").open(encoding="utf-8") as file:
        return tuple(Row(*row[:3]) for row in list(csv.reader(file))[1:])


@cache
def tables_by_concept() -> dict[str, str]:
    # Exercise and fruit have no standard code, so only a site's own codes can bring them.
    uncoded = {name: "observations" for name in MEASURES if name != "age"}
    return uncoded | {row.concept: table for table in _TABLES for row in _rows(table)}


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class LocalCode(BaseModel):
    """One of a site's own codes, and the concept that it stands for."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    system: Text
    code: Text
    concept: str
    unit: str | None = None
    """For results of this code that arrive without a unit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.concept not in tables_by_concept():
            raise ValueError(f"unknown concept {self.concept!r}; the concepts are in docs/records.md")
        if self.unit and not unit_named(self.unit):
            raise ValueError(f"unknown unit {self.unit!r}")
        return self


def _system_of(coding: Coding) -> str:
    if coding.system:
        return _ALIASES.get(coding.system, coding.system)
    return next((system for system, shape in _SHAPES.items() if shape.fullmatch(str(coding.code))), "")


def _bare(code: str) -> str:
    return code.replace(".", "").upper()


class CodeTable:
    """Value sets of one sort, such as those of drugs, for looking up a code."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = tuple(rows)
        concepts: defaultdict[tuple[str | None, str | int | None], set[str]] = defaultdict(set)
        for concept, system, code in self._rows:
            system = _ALIASES.get(system, system)
            if system in _HIERARCHICAL:
                code = _bare(code).removesuffix("*")
            concepts[system, code].add(concept)
        self._concepts = {key: frozenset(found) for key, found in concepts.items()}

    def match(self, concept: CodeableConcept | None) -> frozenset[str]:
        """What any of the codings stands for. The display text plays no part."""
        found = _NOTHING
        for coding in each(concept.coding) if concept else ():
            as_written = self._concepts.get((coding.system, coding.code)) if coding.system == LOINC else None
            matched = as_written or self.lookup(_system_of(coding), str(coding.code).strip())
            found = found | matched if found else matched
        return found

    def lookup(self, system: str, code: str) -> frozenset[str]:
        if system not in _HIERARCHICAL:
            return self._concepts.get((system, code), _NOTHING)
        code = _bare(code)[:_LONGEST_PREFIX]
        prefixes = ((system, code[:length]) for length in range(1, len(code) + 1))
        return _NOTHING.union(*(self._concepts.get(prefix, _NOTHING) for prefix in prefixes))

    def codes(self, concepts: Iterable[str]) -> list[tuple[str, str]]:
        """The system and code of everything in these value sets."""
        wanted = set(concepts)
        return sorted({(row.system, row.code) for row in self._rows if row.concept in wanted})


def is_standard(concept: CodeableConcept | None) -> bool:
    """Whether a code that matches no value set is known to be irrelevant, and not just unrecognised."""
    codings = each(concept.coding) if concept else ()
    return any(coding.code and _system_of(coding) in _OIDS.values() for coding in codings)


def unrecognised(concept: CodeableConcept | None) -> Message:
    """The reason for setting aside what no value set knows."""
    codings = each(concept.coding) if concept else ()
    codes = [f"{coding.system or ''}|{coding.code}" for coding in codings[:3] if coding.code]
    return SetAside.UNKNOWN_CODE(codes=", ".join(codes)) if codes else SetAside.NO_CODE()


class Terminology:
    """The built-in value sets, with a site's local codes added."""

    def __init__(self, local_codes: tuple[LocalCode, ...] = ()) -> None:
        def table(name: str) -> CodeTable:
            local = (local for local in local_codes if tables_by_concept()[local.concept] == name)
            return CodeTable((*_rows(name), *(Row(c.concept, c.system, c.code) for c in local)))

        self.observations = table("observations")
        self.answers = table("answers")
        self.conditions = table("conditions")
        self.medications = table("medications")
        self.orders = table("orders")
        self.races = table("races")
        self.relatives = table("relatives")
        self.default_units = CodeTable(Row(c.unit, c.system, c.code) for c in local_codes if c.unit)
