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
_JOINED = re.compile(r"(?<=\w{3})/|/(?=\w{3})")
_DATE_HEADING = re.compile(r"(dateof)?(diabetes|t[12]dm|dm)(dx|diagnosis|diagnosed|onset)(date|year|on)?")
_ICD_10 = re.compile(r"(?:\s*[A-Z][0-9]{2}[0-9A-Z.]*[\s/]+)*\s*E(08|09|10|11|13)(\.?[0-9][0-9A-Z]*)?\b")


def listed_with_diabetes(layout: Layout) -> Rows:
    """The rows whose list plainly names diabetes. A list gives no other input, as it may not be whole."""
    table, found = layout.table, np.zeros(len(layout.table), bool)
    for place, heading in enumerate(table.header):
        is_date = _DATE_HEADING.fullmatch(said := squash(heading[:100])) and place not in layout.headings
        if (is_date or _HEADING.fullmatch(said)) and place not in (*layout.stated, *layout.other_uses):
            column = as_text(table.data.column(place))
            texts = column.unique()
            if any(named := list(map(_is_dated if is_date else _lists_diabetes, texts.to_pylist()))):
                found |= pc.is_in(column, texts.filter(named)).to_numpy()
                layout.read[place] = Heading("diabetes")
    return found


def _is_dated(text: str) -> bool:
    return bool(re.search(r"19[1-9]\d|20\d\d|\d/\d\d?/\d\d$", text))


def _lists_diabetes(text: str) -> bool:
    return any(map(_is_diabetes, _SEPARATOR.split(text)))


def _is_diabetes(entry: str) -> bool:
    # A stroke joins two diagnoses, as in HTN/DM, but is also in "w/o".
    names = (each for each in (entry, *_JOINED.split(entry)) if mentions_diabetes(each))
    return bool(_ICD_10.match(entry[:200])) or any(
        each.strip() == "DM" or "diabetes" in (diabetes_named(each) or ()) for each in names
    )
