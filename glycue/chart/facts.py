"""A patient's chart: dated facts, each with its source. None of it can be changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from types import MappingProxyType
from typing import Any, NamedTuple

from msgspec import Struct

from glycue.chart.dates import UNDATED, Now, When, on
from glycue.messages import Message, RecordText
from glycue.predictors.catalogue import MEASURES, PREDICTORS, Value
from glycue.predictors.glycemia import ASSAYS, Range, classify
from glycue.predictors.units import amount

SOURCE_LABELS = {
    "patient": "the patient",
    "conditions": "diagnoses",
    "hba1c": "HbA1c results",
    "glucose": "glucose results",
    "meterGlucose": "meter glucose",
    "chemistry": "chemistry and lipids",
    "bloodCount": "blood counts",
    "bodySize": "height and weight",
    "bloodPressure": "blood pressure",
    "socialHistory": "smoking and pregnancy status",
    "medicationRequests": "prescriptions",
    "medicationStatements": "reported medications",
    "orders": "orders",
    "procedures": "procedures",
    "familyHistory": "family history",
    "admissions": "admissions",
    "earlierRecords": "records merged into this one",
}
"""The parts of a record, each of which is read in full or is not."""
NO_ID = "(no id)"
"""What stands for the id in the source of an entry that has none."""
ANYTHING = "anything"
"""What an entry may have been, when not even its type could be read."""


class Ignored(Struct, frozen=True):
    """Something in the record that was set aside."""

    source: str
    reason: Message
    lost: str | None = None
    """The assay or the part of the record, if this may have been a real fact: its absence then proves nothing."""

    @property
    def why(self) -> str:
        return str(self.reason)


class Result(Struct, frozen=True, gc=False):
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
    note: Message | None = None
    specimen: str | None = None
    corrected: bool = False
    admitted: bool = False
    based_on: tuple[str, ...] = ()
    """The sources of the orders that it answers."""
    issued: When = UNDATED
    """When the laboratory reported it."""

    def place(self) -> tuple[float, float, str]:
        """Its key for sorting. Ties go to the higher value and then the id, so the order of entries never matters."""
        return self.when.instant, self.value, self.source

    @property
    def range(self) -> Range | None:
        return classify(self.concept, self.reported, self.unit, self.comparator)

    def describe(self) -> str:
        """A test of blood sugar in words: "HbA1c 6.8% on 2024-02-11"."""
        reading = f"{ASSAYS[self.concept].label} {self.comparator}{amount(self.reported, self.unit, exact=True)}"
        return f"{reading} {on(self.when)}"


class Finding(Struct, frozen=True, gc=False):
    """A diagnosis, a procedure or a coded answer."""

    start: When
    source: str
    active: bool = False
    end: When = UNDATED
    diagnosed: When | None = None
    """Set for a diagnosis alone: when it was recorded, which can be long after its start."""
    of_one_visit: bool = False

    @property
    def last_day(self) -> date:
        return max(self.start.day, self.end.day)


class Drug(Struct, frozen=True, gc=False):
    """A drug that the patient takes, or took."""

    classes: frozenset[str]
    name: RecordText
    start: When
    source: str
    inpatient: bool
    supply_ends: date | None = None


class Order(Struct, frozen=True, gc=False):
    """An order for a test of blood sugar."""

    assay: str
    when: When
    source: str
    completed: bool
    prompted_by: tuple[str, ...] = ()
    """The sources of the results that it gives as its reason."""


class PlannedDraw(NamedTuple):
    """Blood that is about to be drawn, by orders that are not yet signed."""

    assays: frozenset[str]
    """Of Glycue's tests, those that are already among the orders."""
    day: str
    """Empty if no order says."""


class Relative(Struct, frozen=True, gc=False):
    """One relative in a family history."""

    relationship: frozenset[str]
    diabetes: bool
    when: When
    source: str


ENTERED = "entered"
"""The source of a value that a clinician typed in."""


class Known(Struct, frozen=True):
    """One predictor's value for one patient."""

    name: str
    value: Value
    source: tuple[str, ...] = ()
    """Empty for something known to be absent."""
    when: When = UNDATED
    reported_unit: str | None = None
    note: Message | None = None
    recorded_as: str = ""
    """What the chart calls it, where the predictor's own level would say less."""

    @property
    def is_entered(self) -> bool:
        return ENTERED in self.source

    @property
    def recorded_in(self) -> list[str]:
        return [source for source in self.source if source != ENTERED]

    def show(self) -> str:
        """The value as the record has it, such as "6.1 mmol/L"."""
        if self.name in ASSAYS and self.name in MEASURES:
            return MEASURES[self.name].show(self.value, self.reported_unit, exact=True)
        return self.recorded_as or PREDICTORS[self.name].show(self.value, self.reported_unit)

    def __str__(self) -> str:
        return self.show()

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"value": self.value}
        if self.name in MEASURES:
            found["unit"] = MEASURES[self.name].unit
        if self.when.text:
            found["date"] = self.when.text
        if self.note:
            found["note"] = str(self.note)
        found["source"] = list(self.source)
        return found


class Person(NamedTuple):
    """Who the patient is."""

    birth: When = UNDATED
    age: int | None = None
    sex: str | None = None
    race: str | None = None
    ethnicity: str | None = None
    deceased: bool = False
    earlier_ids: tuple[str, ...] = ()
    """Of the records that were merged into this one."""
    is_retired: bool = False
    """Whether this record was merged into another, which may hold anything."""
    races_recorded: str = ""
    """The standard names of the races on the chart."""


@dataclass(frozen=True)
class Chart:
    """One patient's facts, as they stand on one day. `ChartBuilder` makes one."""

    patient_id: str
    now: Now
    person: Person
    results: Mapping[str, tuple[Result, ...]]
    """By concept, oldest first."""
    findings: Mapping[str, tuple[Finding, ...]]
    """By concept, oldest first."""
    drugs: tuple[Drug, ...]
    has_uncoded_drugs: bool
    """A name shows that a drug is not for diabetes, but not that it is in none of the other classes."""
    orders: tuple[Order, ...]
    relatives: tuple[Relative, ...]
    ignored: tuple[Ignored, ...]
    unread: Mapping[str, str]
    """By part of the record, why it could not be read in full."""
    past_drugs: tuple[Drug, ...] = ()
    """Those that were stopped or have lapsed."""
    by_code_only: bool = False
    """Whether results were only searched for by code, so that one under a local code would not be here."""
    skipped: frozenset[str] = frozenset()
    """The parts of the record that were not asked for. They have not failed, and are not known to be empty."""
    entered: Mapping[str, tuple[Value, str]] = field(default_factory=dict)
    """By predictor, what a clinician typed in: in its own unit, and with the unit that they used."""

    def __post_init__(self) -> None:
        for name in ("results", "findings", "unread", "entered"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))

    def found(self, *concepts: str) -> tuple[Finding, ...]:
        found: tuple[Finding, ...] = ()
        for concept in concepts:
            if concept in self.findings:
                found += self.findings[concept]
        return found

    def days_since(self, day: date) -> int:
        return (self.now.today - day).days
