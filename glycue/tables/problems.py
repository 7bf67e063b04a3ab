"""What is wrong with a table, or with which of its rows."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.messages import Kind, Message

Rows = NDArray[np.bool_]
Problems = dict[Message, Rows]
"""By note, the rows of which it is true."""
Key = TypeVar("Key")


class RowNote(Kind):
    """Why a row has no result, or what its result was reached with. `name` is a predictor's or a column's."""

    MISALIGNED = "the row has more cells than the header"
    BAD_CELL = "{name} {why}"
    BOUND = "{name} is a bound, not a value"
    OUT_OF_RANGE = "{name} is outside {low:g} to {high:g} {unit}"
    NOT_BELOW = "{name} is not below {whole}"
    IMPLAUSIBLE = "{name} from {parts} is implausible"
    UNKNOWN = "{name} is unknown"
    NOTHING_KNOWN = "too little is known for a risk"
    OUTSIDE = "{verdict} {whom}"
    NOT_AMONG = "{verdict} anyone but {whom}"
    ASSUMED = "{name} assumed"
    WITHOUT = "without {name}"


class Remedy(Kind):
    """What to do about a table that cannot be used, in the words of the command. The calculator has its own."""

    ASSUME_ABSENT = "To take one as absent in everyone, add --assume {name}=no."
    ASSUME = "If that holds for everyone, add --assume {name}={value}."
    CHOOSE_SHEET = "Choose with --sheet: {titles}."
    OTHER_FORMAT = "Write .csv or .parquet."


class TableError(InputError):
    """A fault in a table whose remedy depends on where the table was given."""

    def __init__(self, fault: str, remedy: Message) -> None:
        super().__init__(fault, remedy)
        self.fault, self.remedy = fault, remedy

    def __str__(self) -> str:
        return f"{self.fault} {self.remedy}"


def merged(*problems: dict[Key, Rows]) -> dict[Key, Rows]:
    together: dict[Key, Rows] = {}
    for why, rows in (item for each in problems for item in each.items()):
        together[why] = rows | together.get(why, False)
    return together


def where(problems: dict[Key, Rows], rows: Rows | np.bool_) -> dict[Key, Rows]:
    return {why: both for why, own in problems.items() if (both := own & rows).any()}


def any_of(problems: Problems, count: int) -> Rows:
    return np.asarray(np.any([np.zeros(count, bool), *problems.values()], axis=0))


def listed(words: Collection[str], joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
