"""FHIR dates as instants that can be compared, and the day on which a chart is read."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from msgspec import Struct

_PARTIAL = re.compile(r"(\d{4})(?:-(\d\d))?", re.ASCII)
# Earlier dates are placeholders, such as .NET's 0001-01-01.
_FIRST_YEAR = 1880


class When(Struct, frozen=True, order=True, gc=False):
    """A moment in a record. A partial date stands at the start of its interval, so it is never too recent."""

    instant: float
    day: date
    """On the record's own clock."""
    text: str
    """The date to the precision given: 2024-06-01, 2024-06 or 2024."""

    @property
    def is_partial(self) -> bool:
        return len(self.text) < len("2024-06-01")


UNDATED = When(float("-inf"), date.min, "")
"""Older than anything else: never the newest, and never recent."""


class Now(NamedTuple):
    today: date
    last_day: date
    """Whatever is dated after this has not happened yet."""

    @classmethod
    def on(cls, day: date) -> "Now":
        return cls(day, day)

    @classmethod
    def live(cls, today: date) -> "Now":
        # An order signed a minute ago carries tomorrow's date if the EHR's clock is east of ours.
        return cls(today, today + timedelta(days=1))


def first_date(*candidates: object) -> When:
    """The first of these values that is a date."""
    for text in candidates:
        if not isinstance(text, str):
            continue
        try:
            if len(text) >= 10 and text[4] == text[7] == "-":
                moment = datetime.fromisoformat(text)
            elif partial := _PARTIAL.fullmatch(text):
                moment = datetime(int(partial[1]), int(partial[2] or 1), 1)
            else:
                continue
        except ValueError:
            continue
        if moment.year >= _FIRST_YEAR:
            instant = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return When(instant, moment.date(), text[:10])
    return UNDATED


def last_possible_day(when: When) -> date:
    if len(when.text) == len("2024"):
        return when.day.replace(month=12, day=31)
    return when.day + relativedelta(day=31) if len(when.text) == len("2024-06") else when.day


def same_draw(one: When, other: When) -> bool:
    """Results of one blood draw carry times hours apart, and not always in one time zone."""
    return one.day == other.day or abs(one.instant - other.instant) < 12 * 3600


def is_later(one: When, other: When) -> bool:
    """Later, and not of the same draw."""
    return one.instant > other.instant and not same_draw(one, other)


def completed_years(birth: date, day: date) -> int:
    return day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))


@lru_cache(maxsize=256)
def months_before(day: date, months: int) -> date:
    return day - relativedelta(months=months)
