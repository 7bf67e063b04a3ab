"""Diabetes in a column that lists diagnoses, such as "Dx 1" or "Problem List"."""

import re

import numpy as np
import pyarrow.compute as pc

from glycue.chart.names import diabetes_named, mentions_diabetes
from glycue.tables.headings import Heading, squash
from glycue.tables.layout import Layout
from glycue.tables.problems import Rows
from glycue.tables.table import as_text

_HEADING = re.compile(
    r"(primary|secondary|active|chronic|other)?(dx|diagnos[ie]s|problems?|conditions?|comorbidities|pmh|icd(10)?(cm)?)"
    r"(list|codes?|names?|description)?[0-9]*"
)
_SEPARATOR = re.compile(r"[;|\n]|,(?! *(?:type|gestational))", re.IGNORECASE)
_ICD_10 = re.compile(r"\s*E(08|09|10|11|13)(\.?[0-9][0-9A-Z]*)?\b")


def listed_with_diabetes(layout: Layout) -> Rows:
    """The rows whose list plainly names diabetes. A list gives no other input, as it may not be whole."""
    table, found = layout.table, np.zeros(len(layout.table), bool)
    for place, heading in enumerate(table.header):
        if _HEADING.fullmatch(squash(heading[:100])) and place not in (*layout.stated, *layout.other_uses):
            column = as_text(table.data.column(place))
            texts = column.unique()
            if any(named := [any(map(_is_diabetes, _SEPARATOR.split(text))) for text in texts.to_pylist()]):
                found |= pc.is_in(column, texts.filter(named)).to_numpy()
                layout.read[place] = Heading("diabetes")
    return found


def _is_diabetes(entry: str) -> bool:
    return bool(_ICD_10.match(entry)) or (mentions_diabetes(entry) and "diabetes" in (diabetes_named(entry) or ()))
