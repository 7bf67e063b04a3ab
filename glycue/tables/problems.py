"""What is wrong with a table, or with which of its rows."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from glycue.errors import InputError
from glycue.messages import Kind, Message
lazy from glycue.tables.matching import ColumnReport

Rows = NDArray[np.bool_]
Problems = dict[Message, Rows]
"""By note, the rows of which it is true."""


class RowNote(Kind):
    """Why a row has no result, or what its result was reached with. `name` is a predictor's or a column's."""

    MISALIGNED = "the row has more cells than the header"
    BAD_CELL = "{name} {why}"
    BOUND = "{name} is a bound, not a value"
    VAGUE = "{name} does not say which of current, former and never"
    OUT_OF_RANGE = "{name} is outside {low:g} to {high:g} {unit}"
    NOT_BELOW = "{name} is not below {whole}"
    IMPLAUSIBLE = "{name} from {parts} is implausible"
    UNKNOWN = "{name} is unknown"
    NOTHING_KNOWN = "too little is known for a risk"
    OUTSIDE = "{verdict} {whom}"
    NOT_AMONG = "{verdict} anyone but {whom}"
    ASSUMED = "{name} assumed"
    WITHOUT = "without {name}"
    DIABETIC_RANGE = "{name} is in the diabetic range"


class Fault(Kind):
    """Why a table cannot be used. `heading` is a column's, and `name` an input's."""

    LONG_TABLE = "{table} is a long table, with a row for each result or diagnosis. This needs a row for each patient."
    FOLDER = "{table} is a folder. This needs one table, with a row for each patient."
    NO_COLUMN = "{user} needs {names}, for which {table} has no column."
    NO_SUCH_HEADING = '{table} has no column "{heading}".'
    NO_SUCH_INPUT = 'Cannot read "{heading}" as "{name}": that is no predictor, or not its unit. See docs/tables.md.'
    LOOKS_LIKE = 'Column "{heading}" of {table} was not read, but may be {name}, which has no other column.'
    TWICE = "{table} has {name} in more than one column: {headings}."
    UNREADABLE = 'Column "{heading}" of {table} cannot be read: "{example}" {why}.'
    ONE_AND_TWO = 'Column "{heading}" of {table} holds 1 and 2, which does not say what is yes. Use yes and no.'
    SECOND_HEADER = 'Column "{heading}" of {table} holds a second heading, "{text}". Keep one table to a file.'
    OTHER_UNIT = 'Column "{heading}" of {table} does not look like {unit}: its median is {median:g}.'
    NO_UNIT_FITS = OTHER_UNIT + " Convert it, or empty any cells that stand for unknown."
    UNKNOWN_REMARK = 'Column "{heading}" of {table}: Glycue does not know what "{remark}" means. Is it {name}?'


class Remedy(Kind):
    """What to do about a table that cannot be used, in the words of the command. The calculator has its own."""

    ASSUME_ABSENT = "To take one as absent in everyone, add --assume {name}=no."
    ASSUME = "If that holds for everyone, add --assume {name}={value}."
    CHOOSE_SHEET = "Choose with --sheet: {titles}."
    OTHER_FORMAT = "Write .csv or .parquet."
    MATCH = 'If it is, add --column "{heading}={name}". If not, add --column "{heading}=ignore".'
    IGNORE = 'Mend its cells; or, if it is not {name}, add --column "{heading}=ignore".'
    CHOOSE_COLUMN = 'Choose one, as in --column "{heading}={name}".'
    NAME_UNIT = 'Name its unit in its heading, or as in --column "{heading}={choice}". It may be {choices}.'
    NAME_COLUMN = 'If a column holds one, name it, as in --column "HEADING={name}".'
    SCREEN_FOLDER = (
        "A folder of long tables is scored by `glycue screen FOLDER`, and "
        "`glycue screen FOLDER --validation-table` makes the table for validate."
    )


class TableError(InputError):
    """A fault in a table whose remedy depends on where the table was given."""

    def __init__(self, fault: Message | str, remedy: Message | None = None) -> None:
        super().__init__(fault, remedy)
        self.fault, self.remedy = fault, remedy

    def __str__(self) -> str:
        return f"{self.fault} {self.remedy}" if self.remedy else str(self.fault)


class ColumnsError(InputError):
    """All that is wrong with a table's columns, with how they were matched if it came to that."""

    def __init__(self, errors: Sequence[TableError], columns: ColumnReport | None = None) -> None:
        super().__init__(errors, columns)
        self.errors, self.columns = errors, columns

    def __str__(self) -> str:
        if len(self.errors) == 1:
            return str(self.errors[0])
        return f"The table has {len(self.errors)} problems." + "".join(f"\n - {error}" for error in self.errors)


def merged[Key](*problems: dict[Key, Rows]) -> dict[Key, Rows]:
    together: dict[Key, Rows] = {}
    for why, rows in (item for each in problems for item in each.items()):
        together[why] = rows | together.get(why, False)
    return together


def where[Key](problems: dict[Key, Rows], rows: Rows | np.bool_) -> dict[Key, Rows]:
    return {why: both for why, own in problems.items() if (both := own & rows).any()}


def any_of(problems: Problems, count: int) -> Rows:
    return np.asarray(np.any([np.zeros(count, bool), *problems.values()], axis=0))


def listed(words: Collection[str], joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
