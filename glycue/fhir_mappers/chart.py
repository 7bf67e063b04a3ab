"""A patient's record as dated facts, each with its source."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from msgspec import Struct

from glycue.fhir_mappers.dates import UNDATED, Now, When
from glycue.fhir_mappers.resources import Reference
from glycue.predictors.catalogue import Value
from glycue.predictors.glycemia import ASSAYS, Range, classify
from glycue.predictors.units import amount


class Ignored(Struct, frozen=True, gc=False):
    """Something in the record that was set aside."""

    source: str
    why: str
    lost: str | None = None
    """The resource type or assay, if this may have been a real fact: its absence then proves nothing."""


class Result(Struct, gc=False):
    """A number that was measured."""

    concept: str
    when: When
    value: float
    """In the predictor's own unit."""
    reported: float
    unit: str
    """The unit of `reported`."""
    source: str
    comparator: str = ""
    """Set when `reported` is only a bound."""
    note: str = ""
    specimen: str | None = None
    corrected: bool = False
    admitted: bool = False
    based_on: tuple[Reference, ...] = ()

    def place(self) -> tuple[float, float, str]:
        """For sorting. Ties go to the higher value and then the id, so the order of entries never matters."""
        return self.when.instant, self.value, self.source

    @property
    def range(self) -> Range | None:
        return classify(self.concept, self.reported, self.unit, self.comparator)

    def describe(self) -> str:
        """For a test of blood sugar: "HbA1c 6.8% on 2024-02-11"."""
        reading = f"{ASSAYS[self.concept].label} {self.comparator}{amount(self.reported, self.unit, exact=True)}"
        return f"{reading} {on(self.when)}"


class Finding(Struct, gc=False):
    """A diagnosis, a procedure or a coded answer."""

    start: When
    source: str
    active: bool = False
    end: When = UNDATED

    @property
    def last_day(self) -> date:
        return max(self.start.day, self.end.day)


class Drug(Struct, gc=False):
    """A drug that the patient takes."""

    classes: frozenset[str]
    name: str
    start: When
    source: str
    inpatient: bool


class Order(Struct, gc=False):
    """An order for an HbA1c or a fasting glucose."""

    assay: str
    when: When
    source: str
    completed: bool


class Relative(Struct, gc=False):
    relationship: frozenset[str]
    diabetes: bool
    when: When
    source: str


@dataclass
class Chart:
    patient_id: str
    now: Now
    birth: When = UNDATED
    age: int | None = None
    sex: str | None = None
    race: str | None = None
    deceased: bool = False
    results: defaultdict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    """By concept, oldest first."""
    findings: defaultdict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))
    """By concept, oldest first."""
    drugs: list[Drug] = field(default_factory=list)
    has_uncoded_drugs: bool = False
    """A name shows that a drug is not for diabetes, but not that it is in none of the other classes."""
    orders: list[Order] = field(default_factory=list)
    relatives: list[Relative] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """By prefetch key, why a source could not be read in full."""
    entered: Mapping[str, tuple[Value, str]] = field(default_factory=dict)
    """By predictor, what a clinician typed in: in its own unit, and with the unit that they used."""

    def ignore(self, source: str, why: str, *, lost: str | None = None) -> None:
        self.ignored.append(Ignored(source, why, lost))

    def has_happened(self, when: When, source: str) -> bool:
        """Sets aside whatever is dated later than now."""
        if when.day > self.now.last_day:
            self.ignore(source, f"dated after {self.now.today}")
            return False
        return True

    def found(self, *concepts: str) -> list[Finding]:
        found: list[Finding] = []
        for concept in concepts:
            found += self.findings.get(concept, ())
        return found

    def days_since(self, day: date) -> int:
        return (self.now.today - day).days


def on(when: When) -> str:
    """A date as the end of a phrase."""
    if not when.text:
        return "(undated)"
    return f"in {when.text}" if when.is_partial else f"on {when.text}"
