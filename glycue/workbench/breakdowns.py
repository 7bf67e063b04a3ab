"""The groups by which a validation is broken down, and which of them are hidden to protect small ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from glycue.errors import InputError
from glycue.models.groups import AGE_BANDS
from glycue.models.protocol import Column
from glycue.predictors.catalogue import CHOICES
from glycue.tables.columns import TableColumn, place_of
from glycue.tables.problems import Rows
from glycue.workbench.data.dataset import FEWEST_CASES, Sample
from glycue.workbench.results import Group

USUAL = ("sex", "age", "race")
MOST_GROUPS = 30
_MOST_NAMED_TOGETHER = 3

Breakdown = dict[str, Rows]
"""The people at each level."""


class Size(NamedTuple):
    """A group's true counts."""

    people: int
    cases: int

    @property
    def is_small(self) -> bool:
        return min(self.cases, self.people - self.cases) < FEWEST_CASES


def breakdowns(sample: Sample, by: Iterable[str], remarks: list[str]) -> dict[str, Breakdown]:
    """The sample by sex, age and race, where it has them, and by each of these columns."""
    found = {}
    for name in USUAL:
        try:
            values = sample[name]
        except InputError as error:
            remarks.append(f"There are no figures by {name}. {error}")
            continue
        if not np.isnan(values).all():
            level = np.digitize(values, list(AGE_BANDS.values())) - 1 if name == "age" else values
            levels = enumerate(AGE_BANDS if name == "age" else CHOICES[name].levels)
            found[name] = {own: (level == n) & ~np.isnan(values) for n, own in levels} | {"unknown": np.isnan(values)}
    return found | {name: _by_column(sample, name) for name in by if name.lower() not in found}


def _by_column(sample: Sample, heading: str) -> Breakdown:
    """The largest groups of a column. The name of one with few people could point to a patient, and is not given."""
    table = sample.dataset.predictors.table
    if (place := place_of(table, heading)) is None:
        possible = ", ".join(filter(None, table.header))
        raise InputError(f'{table.name} has no column "{heading}" for --by. Choose from: {possible}.')
    numbers, names = TableColumn(table, place).labels()
    is_known = ~np.isnan(numbers := numbers[sample.rows])
    sizes = np.bincount(numbers[is_known].astype(int))
    largest = [n for n in np.argsort(-sizes, kind="stable")[:MOST_GROUPS] if sizes[n] >= FEWEST_CASES]
    if not largest:
        raise InputError(
            f'No value of "{heading}" is shared by {FEWEST_CASES} people. For --by, name a column of groups.'
        )
    named = {names[n]: numbers == n for n in sorted(largest, key=names.__getitem__)}
    return named | {"smaller groups": is_known & ~np.isin(numbers, largest), "unknown": ~is_known}


def to_hide(sizes: Mapping[str, Size], already: Collection[str] = ()) -> set[str]:
    """The small groups, and as many of their neighbours as it takes for the total not to give any away.

    A choice by size would itself say something of the sizes.
    """
    hidden = {level for level, size in sizes.items() if size.is_small or level in already}
    places = {level: place for place, level in enumerate(sizes)}
    while hidden and len(hidden) < len(sizes) and _is_telling([sizes[level] for level in hidden]):
        last = max(places[level] for level in hidden)
        hidden.add(min((level for level in sizes if level not in hidden), key=lambda level: abs(places[level] - last)))
    return hidden


def _is_telling(sizes: list[Size]) -> bool:
    """Whether the sum of these is small itself, or would show that each is just under the limit.

    One less counts too, or else the hiding of a further group would show as much.
    """
    cases, full = sum(size.cases for size in sizes), (FEWEST_CASES - 1) * len(sizes)
    others = sum(size.people for size in sizes) - cases
    return any(count < FEWEST_CASES or count in (full - 1, full) for count in (cases, others))


def as_published(
    outcomes: Mapping[str, Column], by: str, levels: Breakdown, *, is_public: bool = False
) -> Iterator[tuple[Group, Rows | None]]:
    """Each group with the counts that may be told, and its people if it is to be judged.

    Those that are hidden are judged together, since the totals give their sum anyway. Public data has nothing to hide.
    """
    uncounted = set[str]()
    for name, outcome in outcomes.items():
        members = {level: own for level, rows in levels.items() if (own := rows & ~np.isnan(outcome)).any()}
        sizes = {level: _size(outcome[rows]) for level, rows in members.items()}
        hidden = set() if is_public else to_hide(sizes, uncounted)
        # A group's people bound its cases. Those that an earlier outcome has shown cannot be taken back.
        if name == next(iter(outcomes)) or any(sizes[level].people < FEWEST_CASES for level in hidden - uncounted):
            uncounted |= hidden
        for level, (people, cases) in sizes.items():
            group = Group(
                name, by, level, None if level in uncounted else people, None if level in hidden else cases, None
            )
            yield group, None if level in hidden or sizes[level].is_small else members[level]
        if 0 < len(hidden) < len(sizes):
            pooled = [level for level in sizes if level in hidden]
            label = " + ".join(pooled) if len(pooled) <= _MOST_NAMED_TOGETHER else f"{len(pooled)} groups together"
            rows = np.logical_or.reduce([members[level] for level in pooled])
            yield Group(name, by, label, *_size(outcome[rows]), None, pools=pooled), rows


def _size(outcome: Column) -> Size:
    return Size(len(outcome), int(outcome.sum()))
