"""A column of dates, in whichever order of day and month the column itself shows."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from dateutil import parser

from glycue.tables.answers import BadCellError

_NUMERIC = re.compile(r"\s*([0-9]{1,2})([/.\-])([0-9]{1,2})\2[0-9]{2}")
_YEAR = re.compile(r"\s*((?:19|20)[0-9]{2})(\.0)?\s*")
_SERIAL, _EXCELS_DAY_ZERO = re.compile(r"[1-9][0-9]{4}"), date(1899, 12, 30)
"""How a spreadsheet shows a date that has lost its format."""
_FULL_YEAR = re.compile(r"[0-9]{4}")
_MONTHS, _LONGEST = 12, 40
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def day_first_orders(texts: Sequence[str]) -> list[bool]:
    """Whether the day comes first in dates such as 03/04/1969. Both answers, if no cell settles it."""
    found = [parts for parts in map(_NUMERIC.match, texts) if parts]
    day_first = any(int(parts[1]) > _MONTHS or parts[2] == "." for parts in found)
    month_first = any(int(parts[3]) > _MONTHS for parts in found)
    return [day_first] if day_first != month_first or not found else [False, True]


def day_number(text: str, day_first: bool, today: date) -> int:
    """The date as a number such as 19690314. A year alone is its middle, and a two-digit year is in the past."""
    if year := _YEAR.fullmatch(text):
        return int(year[1]) * 10_000 + 701
    if _SERIAL.fullmatch(text):
        return as_number(_EXCELS_DAY_ZERO + timedelta(int(text)))
    day_first = day_first and bool(_NUMERIC.match(text))
    try:
        # With two defaults, a date that lacks a part comes out in two ways.
        [day] = {parser.parse(text[:_LONGEST], default=x, ignoretz=True, dayfirst=day_first).date() for x in _DEFAULTS}
    except ValueError, OverflowError:
        raise BadCellError("is not a date such as 1969-03-14") from None
    return as_number(day) - 1_000_000 * (day > today and not _FULL_YEAR.search(text))


def as_number(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day
