"""Dates as instants that can be compared, the day on which a chart is read, and stretches of time."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from msgspec import Struct

_PARTIAL = re.compile(r"(\d{4})(?:-(\d\d))?", re.ASCII)
# Only with the year first is the order of day and month certain.
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)(?!\d)|(\d\d)(\d\d)(?:\d{4}|\d{6})?(?!\d))", re.ASCII)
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

    @property
    def has_time(self) -> bool:
        """Whether it is more than a date, which is read as midnight in UTC."""
        return bool(self.text and self.instant % (24 * 3600))


UNDATED = When(float("-inf"), date.min, "")
"""Older than anything else: never the newest, and never recent."""


class Now(NamedTuple):
    """The day on which a chart is read."""

    today: date
    last_day: date
    """Whatever is dated after this has not happened yet."""

    @property
    def is_live(self) -> bool:
        """Whether it is the real day, and not one that a record is read as of."""
        return self.last_day > self.today

    @classmethod
    def on(cls, day: date) -> Now:
        return cls(day, day)

    @classmethod
    def live(cls, today: date) -> Now:
        # An order signed a minute ago carries tomorrow's date if the EHR's clock is east of ours.
        return cls(today, today + timedelta(days=1))


def first_date(*candidates: object) -> When:
    """The first of these values that is a date."""
    for text in candidates:
        if not isinstance(text, str):
            continue
        try:
            moment, shown = _parsed(text)
        except ValueError:
            continue
        if moment.year >= _FIRST_YEAR:
            instant = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return When(instant, moment.date(), shown)
    return UNDATED


def _parsed(text: str) -> tuple[datetime, str]:
    """The moment, and its date as precisely as it was given. A time that cannot be read costs only the time."""
    if len(text) >= 10 and text[4] == text[7] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(text), text[:10]
    if partial := _PARTIAL.fullmatch(text):
        return datetime(int(partial[1]), int(partial[2] or 1), 1), text
    if not (found := _YEAR_FIRST.match(text.strip())):
        raise ValueError
    year, month, day = (int(part) for part in found.groups() if part)
    return datetime(year, month, day), date(year, month, day).isoformat()


def last_possible_day(when: When) -> date:
    if len(when.text) == len("2024"):
        return when.day.replace(month=12, day=31)
    return when.day + relativedelta(day=31) if len(when.text) == len("2024-06") else when.day


def same_draw(one: When, other: When) -> bool:
    """Whether they are of one blood draw, whose results carry times hours apart, and not always in one time zone."""
    return one.day == other.day or abs(one.instant - other.instant) < 12 * 3600


def is_later(one: When, other: When) -> bool:
    """Whether one is later, and not of the same draw."""
    return one.instant > other.instant and not same_draw(one, other)


def completed_years(birth: date, day: date) -> int:
    return day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))


@lru_cache(maxsize=256)
def months_before(day: date, months: int) -> date:
    return day - relativedelta(months=months)


def on(when: When) -> str:
    """A date as the end of a phrase."""
    if not when.text:
        return "(undated)"
    return f"in {when.text}" if when.is_partial else f"on {when.text}"


class Span(NamedTuple):
    """A stretch of a patient's life, with both its days."""

    first: date
    last: date
    label: str


def shifted(day: date, days: int) -> date:
    return day + timedelta(days=days)


def _ends_later(one: Span, other: Span) -> Span:
    return other if other.last > one.last else one


class Spans:
    """Stretches of time, for asking what held on the day of a result."""

    def __init__(self, spans: Iterable[Span]) -> None:
        ordered = sorted(spans)
        self._firsts = [span.first for span in ordered]
        self._last_to_end = list(accumulate(ordered, _ends_later))

    def on(self, day: date) -> str | None:
        """The label of a span that holds this day."""
        begun = bisect_right(self._firsts, day)
        span = self._last_to_end[begun - 1] if begun else None
        return span.label if span and day <= span.last else None
