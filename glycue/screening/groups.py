"""Special groups, which have a test and an interval of their own. `groups.toml` declares them.

A group's days count from the earliest such diagnosis or active prescription. A prescription's earlier renewals are not
seen. A dose pack does not count, nor does a supply of three weeks or less that has run out.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from glycue.chart.dates import months_before, shifted
from glycue.chart.facts import Chart, Drug
from glycue.chart.terminology import Row, Text, tables_by_concept
from glycue.screening.assessment import LabTest
from glycue.screening.pregnancy import Pregnancies

AFTER_GESTATIONAL_DIABETES = "delivery_after_gestational_diabetes"
_EARLY_DAYS = 14
"""A test this much before a group's first day still counts."""
_SHORT_DAYS = 21
_SHORT_COURSE = re.compile(r"dose.?pac?k|therapy pack|burst", re.IGNORECASE)


class GroupCode(BaseModel):
    """A code that puts a patient in a site's own group."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    system: Text
    code: Text


class Group(BaseModel):
    """Who is in a special group, and how they are tested."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: Annotated[Text, Field(max_length=80)]
    concepts: tuple[str, ...] = ()
    diagnoses: tuple[GroupCode, ...] = ()
    drugs: tuple[GroupCode, ...] = ()
    test: LabTest | None = None
    months: int = Field(default=12, ge=1, le=1200)
    from_days: int = Field(default=0, ge=0, le=36_500)
    until_days: int | None = Field(default=None, ge=0, le=36_500)
    source: Annotated[Text, Field(max_length=80)] = "this site's own"
    enabled: bool = True

    @field_validator("concepts")
    @classmethod
    def _known(cls, concepts: tuple[str, ...]) -> tuple[str, ...]:
        for concept in set(concepts) - {AFTER_GESTATIONAL_DIABETES}:
            if tables_by_concept().get(concept) not in ("conditions", "medications"):
                raise ValueError(f"{concept!r} is no concept of a diagnosis or a drug; see docs/records.md")
        return concepts

    @model_validator(mode="after")
    def _has_members(self) -> Self:
        if not (self.concepts or self.diagnoses or self.drugs):
            raise ValueError("say who is in the group, with concepts, diagnoses or drugs")
        return self


class Membership(NamedTuple):
    """A group that a patient is in today."""

    group: Group
    earliest_test: date
    """A test from before this day does not count for the group."""


@cache
def _declared() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "groups.toml").read_text("utf-8"))


def with_built_in_groups(own: object) -> object:
    """A site's `groups`, as changes and additions to the built-in ones."""
    if not isinstance(own, Mapping):
        return own
    changed = {name: _declared().get(name, {}) | x if isinstance(x, dict) else x for name, x in own.items()}
    return _declared() | changed


def group_codes(groups: Mapping[str, Group]) -> Iterator[tuple[str, Row]]:
    """The codes of a site's own groups, each with its table of value sets. A group's concept is `group NAME`."""
    for name, group in groups.items():
        for table, codes in (("conditions", group.diagnoses), ("medications", group.drugs)):
            yield from ((table, Row(f"group {name}", each.system, each.code)) for each in codes)


def _was_a_short_course(drug: Drug, chart: Chart) -> bool:
    """Whether it was given for days, and its order left open."""
    if ends := drug.supply_ends:
        return (ends - drug.start.day).days <= _SHORT_DAYS and ends < chart.now.today
    return bool(_SHORT_COURSE.search(drug.name.text))


def memberships(chart: Chart, pregnancies: Pregnancies, groups: Mapping[str, Group]) -> list[Membership]:
    starts = {concept: own[0].start.day for concept, own in chart.findings.items() if own}
    lasting = (drug for drug in reversed(chart.drugs) if not (drug.inpatient or _was_a_short_course(drug, chart)))
    starts |= {concept: drug.start.day for drug in lasting for concept in drug.classes}
    if birth := pregnancies.delivery_after_diabetes():
        starts[AFTER_GESTATIONAL_DIABETES] = birth
    found = []
    for name, group in groups.items():
        if group.enabled and (own := [starts[each] for each in (*group.concepts, f"group {name}") if each in starts]):
            days = chart.days_since(min(own))
            if group.from_days <= days and (group.until_days is None or days <= group.until_days):
                since_start = shifted(min(own), max(group.from_days - _EARLY_DAYS, 0)) if group.from_days else date.min
                found.append(Membership(group, max(since_start, months_before(chart.now.today, group.months))))
    return found
