"""What is wrong with which rows."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.bool_]
Problems = dict[str, Rows]
"""By sentence, the rows of which it is true."""


def merged(*problems: Problems) -> Problems:
    together: Problems = {}
    for why, rows in (item for each in problems for item in each.items()):
        together[why] = rows | together.get(why, False)
    return together


def where(problems: Problems, rows: Rows | np.bool_) -> Problems:
    return {why: both for why, own in problems.items() if (both := own & rows).any()}


def any_of(problems: Problems, count: int) -> Rows:
    return np.asarray(np.any([np.zeros(count, bool), *problems.values()], axis=0))


def listed(words: Collection[str], joint: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {joint} {last}" if first else last
