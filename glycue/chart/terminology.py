"""The value sets: which of Glycue's concepts a code stands for.

ICD codes match by prefix. The obstetric chapters of ICD-10-CM, WHO ICD-10 and ICD-9-CM are covered, but for late
effects and deaths. E09 is diabetes in ICD-10-CM, and prediabetes in the Australian edition. The SNOMED CT rows are
flat lists, and those of diabetes include some retired codes, UK codes and findings such as "Diabetic on insulin". The
common UK codes of results are covered, but not those for the samples of a tolerance test.

A glucose 2 hours or more after a meal or an unstated load is `glucose_after_load`; earlier samples are not used. `hiv`
leaves out exposure, screening and counselling. Presymptomatic type 1 is not diabetes.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

from glycue.chart.code_systems import (
    ANY_ICD_10,
    ATC,
    ICD_9_CM,
    ICD_10,
    ICD_10_CM,
    LOINC,
    RXNORM,
    SNOMED,
    CodeableConcept,
    code_of,
    each,
    standard_address,
)
from glycue.chart.names import plain
from glycue.chart.notes import SetAside
from glycue.messages import Message
from glycue.predictors.catalogue import EARLIER_RESULTS, MEASURES
from glycue.predictors.units import unit_named

DRUG_NAME = "text"

_HIERARCHICAL = frozenset({ICD_10, ICD_10_CM, ICD_9_CM, ATC})
_AS_WRITTEN = frozenset({LOINC, SNOMED, RXNORM})
"""A plain code of these needs no tidying, and most codes are such."""
_LONGEST_PREFIX, _WHO_LENGTH = 7, 4
_SEMANTIC_TAG = re.compile(r" \((disorder|finding|situation|procedure|regime/therapy)\)$")
_NOTHING: frozenset[str] = frozenset()
_TABLES = ("observations", "answers", "conditions", "medications", "orders", "races", "relatives")


class Row(NamedTuple):
    """One code of a value set."""

    concept: str
    system: str
    code: str
    display: str = ""


@cache
def _rows(table: str) -> tuple[Row, ...]:
    with (files(__package__) / "value_sets" / f"{table}.csv").open(encoding="utf-8") as file:
        return tuple(Row(*row[:4]) for row in list(csv.reader(file))[1:])


@cache
def tables_by_concept() -> dict[str, str]:
    # Exercise and fruit have no standard code, so only a site's own codes can bring them.
    uncoded = {name: "observations" for name in MEASURES if name not in ("age", *EARLIER_RESULTS)}
    uncoded["excluded"] = "conditions"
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


def _is_plain(code: object) -> bool:
    return isinstance(code, str) and code.replace("-", "").isdigit()


def _bare(code: str) -> str:
    return code.replace(".", "").upper()


class CodeTable:
    """Value sets of one sort, such as those of drugs, for looking up a code."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = tuple(rows)
        concepts: defaultdict[tuple[str | None, str | int | None], set[str]] = defaultdict(set)
        for concept, system, code, _ in self._rows:
            system = standard_address(system)
            if system in _HIERARCHICAL:
                code = _bare(code).removesuffix("*")
            concepts[system, code].add(concept)
        self._concepts = {key: frozenset(found) for key, found in concepts.items()}
        self._finer_in_cm = {
            str(code)[:_WHO_LENGTH] for system, code in concepts if system == ICD_10_CM and len(str(code)) > _WHO_LENGTH
        }

    def match(self, concept: CodeableConcept | None) -> frozenset[str]:
        """What any of the codings stands for. The display text plays no part."""
        found = _NOTHING
        for coding in each(concept.coding) if concept else ():
            matched = self._concepts.get((coding.system, coding.code), _NOTHING)
            if coding.system not in _AS_WRITTEN or not (matched or _is_plain(coding.code)):
                matched = self.lookup(*code_of(coding)[:2])
            found = found | matched if found else matched
        return found

    def lookup(self, system: str, code: str) -> frozenset[str]:
        if system == ANY_ICD_10:
            # Where ICD-10-CM divides a code it decides: the WHO's R73.0 is prediabetes, but R73.09 is not.
            is_finer = len(bare := _bare(code)) > _WHO_LENGTH and bare[:_WHO_LENGTH] in self._finer_in_cm
            return self.lookup(ICD_10_CM, code) | (_NOTHING if is_finer else self.lookup(ICD_10, code))
        if system not in _HIERARCHICAL:
            return self._concepts.get((system, code), _NOTHING)
        code = _bare(code)[:_LONGEST_PREFIX]
        prefixes = ((system, code[:length]) for length in range(1, len(code) + 1))
        return _NOTHING.union(*(self._concepts.get(prefix, _NOTHING) for prefix in prefixes))

    def display(self, system: str, code: str) -> str:
        """The standard name of a listed code."""
        return next((row.display for row in self._rows if (row.system, row.code) == (system, code)), "")

    def named(self, name: str) -> frozenset[str]:
        """What a name stands for if it is exactly that of a SNOMED CT concept in these value sets."""
        return self._by_name.get(plain(_SEMANTIC_TAG.sub("", name)), _NOTHING)

    @cached_property
    def _by_name(self) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = {}
        for row in self._rows:
            if row.system == SNOMED and row.display:
                name = plain(_SEMANTIC_TAG.sub("", row.display))
                found[name] = found.get(name, _NOTHING) | {row.concept}
        return found

    def codes(self, concepts: Iterable[str]) -> list[tuple[str, str]]:
        """The system and code of everything in these value sets."""
        wanted = set(concepts)
        return sorted({(row.system, row.code) for row in self._rows if row.concept in wanted})


def unrecognised(concept: CodeableConcept | None) -> Message:
    """The reason for setting aside what no value set knows."""
    codings = each(concept.coding) if concept else ()
    codes = [f"{coding.system or ''}|{coding.code}" for coding in codings[:3] if coding.code]
    return SetAside.UNKNOWN_CODE(codes=", ".join(codes)) if codes else SetAside.NO_CODE()


class Terminology:
    """The built-in value sets, with a site's local codes added."""

    def __init__(self, local_codes: tuple[LocalCode, ...] = (), more: tuple[tuple[str, Row], ...] = ()) -> None:
        """`more` are rows of other concepts, each with the name of its table."""

        self._made_of = local_codes, more

        def table(name: str) -> CodeTable:
            local = (local for local in local_codes if tables_by_concept()[local.concept] == name)
            return CodeTable(
                (
                    *_rows(name),
                    *(Row(c.concept, c.system, c.code) for c in local),
                    *(row for own, row in more if own == name),
                )
            )

        self.observations = table("observations")
        self.answers = table("answers")
        self.conditions = table("conditions")
        self.medications = table("medications")
        self.orders = table("orders")
        self.races = table("races")
        self.relatives = table("relatives")
        self.default_units = CodeTable(Row(c.unit, c.system, c.code) for c in local_codes if c.unit)

    def __reduce__(self) -> tuple[object, ...]:
        # A worker then builds it once for all its tasks, and its caches hold no copy from each.
        return terminology_for, self._made_of


@lru_cache(maxsize=4)
def terminology_for(local_codes: tuple[LocalCode, ...] = (), more: tuple[tuple[str, Row], ...] = ()) -> Terminology:
    return Terminology(local_codes, more)
