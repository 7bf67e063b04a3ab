"""How many cards a site's adults would get, by priority and by group."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glycue.models.groups import AGE_BANDS
from glycue.pages.rounding import MOST_HIDDEN, Count, rounded
from glycue.screening.assessment import Priority
from glycue.screening.coverage import ADULT_AGE

MOST_GROUPS = 100
_COUNTED = ("adults", "cards", "warnings", "with_blood")


class GroupCards(NamedTuple):
    """The cards of one group, as rounded counts."""

    name: str
    adults: Count
    cards: Count
    """When the chart opens."""
    warnings: Count
    """Of those, at urgent or high priority."""
    with_blood: Count
    """Only while blood is being ordered."""


class CardRates(NamedTuple):
    """The cards if each living adult's chart were opened once."""

    adults: int
    by_priority: dict[Priority, int]
    by_group: dict[str, list[GroupCards]]


def card_rates(assessments: Path, by: Sequence[str], cards_from: Priority) -> CardRates:
    names = list(dict.fromkeys(["age", *by]))
    is_living_adult = (pc.field("age") >= ADULT_AGE) & ~pc.field("deceased")
    adults = pq.read_table(assessments, columns=["priority", *names], filters=is_living_adult)
    rank = (
        pc.index_in(adults["priority"], pa.array([own.value for own in Priority])).fill_null(len(Priority)).to_numpy()
    )
    shown = rank <= cards_from.rank
    counted = np.ones(len(rank), bool), shown, shown & (rank <= Priority.HIGH.rank), ~shown & (rank < len(Priority))
    flags = pa.table(counted, names=_COUNTED)
    band = np.digitize(adults["age"].to_numpy(), list(AGE_BANDS.values())) - 1
    by_group = {
        name: _by_group(flags, pa.array(AGE_BANDS).take(band), AGE_BANDS)
        if name == "age"
        else _by_group(flags, adults[name])
        for name in names
    }
    return CardRates(len(adults), {own: int((rank == own.rank).sum()) for own in Priority}, by_group)


def _by_group(flags: pa.Table, groups: pa.Array, order: Iterable[str] = ()) -> list[GroupCards]:
    """A row for each group, in that order or else the largest first. A small one is not even named."""
    sums = flags.append_column("name", groups).group_by("name").aggregate([(name, "sum") for name in _COUNTED])
    # The order of the true counts would tell more than the rounded ones.
    large = sums.filter(pc.field("adults_sum") > MOST_HIDDEN).to_pylist()
    rows = [GroupCards(row["name"] or "", *(rounded(row[f"{name}_sum"]) for name in _COUNTED)) for row in large]
    places = {name: place for place, name in enumerate(order)}
    rows.sort(key=lambda row: (not row.name, places.get(row.name, 0), -row.adults.most, row.name))
    del rows[MOST_GROUPS:]
    others = sums.filter(
        pc.invert(pc.is_in(sums["name"].fill_null(""), pa.array([row.name for row in rows], pa.string())))
    )
    rows = [row._replace(name=row.name or "Unknown") for row in rows]
    if len(others):
        rows.append(
            GroupCards("Smaller groups", *(rounded(pc.sum(others[f"{name}_sum"]).as_py()) for name in _COUNTED))
        )
    return rows
