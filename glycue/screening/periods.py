"""Stretches of a patient's life, for asking what held on the day of a result."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import accumulate
from typing import NamedTuple


class Period(NamedTuple):
    first: date
    last: date
    label: str


def shifted(day: date, days: int) -> date:
    return day + timedelta(days=days)


def _ends_later(one: Period, other: Period) -> Period:
    return other if other.last > one.last else one


class Periods:
    def __init__(self, periods: Iterable[Period]) -> None:
        ordered = sorted(periods)
        self._firsts = [period.first for period in ordered]
        self._last_to_end = list(accumulate(ordered, _ends_later))

    def on(self, day: date) -> str | None:
        """The label of a period that holds this day."""
        begun = bisect_right(self._firsts, day)
        period = self._last_to_end[begun - 1] if begun else None
        return period.label if period and day <= period.last else None
