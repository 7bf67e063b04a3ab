"""Which predictor a column's heading names, and in which unit; or which it only resembles."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS
from glycue.predictors.units import SPELLINGS
from glycue.tables import synonyms

FEET = "ft"
"""The unit of a height in feet and inches."""

_REMARK = re.compile(r"([^(\[]*)[(\[](.*)[)\]]\s*")
_LEVELS = "|".join(level for choice in CHOICES.values() for level in choice.levels)
_ANSWERS = re.compile(rf"(1yes|0no|yes1|no0)+|10|01|(yes|no|true|false|[yn]|tf|mf|fm|morf|or|unknown|{_LEVELS})+")
_DATE_FORMAT = re.compile(r"(mm|dd|yy)+")
_UNIT_COLUMN = re.compile(r"(.+?)[\W_]*(?:units?|uom)\W*", re.IGNORECASE)
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{3})(?=[0-9]+$)")
_LONGEST, _MOST_WORDS, _MOST_REORDERED = 100, 12, 3
_SHORTEST_MISSPELT, _LIKENESS = 5, 0.82


def squash(text: str) -> str:
    """The text without case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("%", "percent")
    return "".join(filter(str.isalnum, folded))


def words_of(text: str) -> list[str]:
    """The words of a heading, whether spaces, underscores or capitals part them. A very long one has none."""
    found = re.findall(r"[^\W_]+|[#%]", _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", text[:_LONGEST])))
    return [squash(word) or word for word in found] if len(text) <= _LONGEST and len(found) <= _MOST_WORDS else []


def _by_spelling(spellings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {
        squash("".join(order)): name
        for name, texts in spellings.items()
        for parts in map(str.split, texts)
        for order in (permutations(parts) if len(parts) <= _MOST_REORDERED else [parts])
    }


_OWN_NAMES = {squash(spelling): name for name, known in PREDICTORS.items() for spelling in (name, known.label)}
_NAMES = (
    _by_spelling({name: [name.replace("_", " "), known.label] for name, known in PREDICTORS.items()})
    | _by_spelling(synonyms.SYNONYMS)
    | _OWN_NAMES
)
_HINTS = _by_spelling(synonyms.HINTS) | _NAMES
# One character is too little to go by (glucose_1, age_a), except for metres and years.
_UNITS = [(key, unit) for spelling, unit in SPELLINGS.items() if len(key := squash(spelling)) > 1 or key in ("m", "y")]
_UNITS += [(key, FEET) for key in ("ft", "feet", "ftin", "feetinches", "feetandinches", "ftandin", "ftinches")]


class Heading(NamedTuple):
    """What a column holds."""

    name: str
    unit: str | None = None
    """As stated. It may be any remark, which could change what the column means."""

    @property
    def is_understood(self) -> bool:
        if self.unit is None or self == ("height", FEET):
            return True
        measure = MEASURES.get("sbp" if self.name == synonyms.BLOOD_PRESSURE else self.name)
        return bool(measure and measure.conversion(self.unit))


@lru_cache(maxsize=4096)
def recognise(text: str) -> Heading | None:
    """What a heading names, if anything. `Last Glucose (mmol/L)`, `glucose_mmol_l` and `GLU, mmol/l` are one."""
    if not (said := words_of(text)):
        return None
    for name, before, after in _mentions(said, _NAMES):
        around = _words_around(name)
        if around.issuperset(before) and (heading := _followed_by(name, [x for x in after if x not in around])):
            return heading
    whole = "".join(said)
    for cut in range(len(whole) - 1, 2, -1):
        if (name := _NAMES.get(whole[:cut], "")) in MEASURES and (heading := _followed_by(name, [whole[cut:]])):
            return heading
    if (parts := _REMARK.fullmatch(text)) and (name := _OWN_NAMES.get(squash(parts[1]), "")):
        return Heading(name, parts[2].strip())
    return None


def _mentions(said: list[str], names: Mapping[str, str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each name among these words, the longest first, with the words before and after it."""
    for length in range(len(said), 0, -1):
        for start in range(len(said) - length + 1):
            if name := names.get("".join(said[start : start + length])):
                yield name, said[:start], said[start + length :]


@lru_cache
def _words_around(name: str) -> frozenset[str]:
    if name in MEASURES or name == synonyms.BLOOD_PRESSURE:
        return synonyms.AROUND_ANY | synonyms.AROUND_A_MEASURE
    if name == synonyms.VISIT_DATE:
        # The last visit may be years ago, and so is not the day of the row.
        return frozenset()
    is_diagnosis = name in PREDICTORS and PREDICTORS[name].source in ("conditions", "familyHistory")
    return synonyms.AROUND_ANY | synonyms.AROUND_AN_ANSWER | (synonyms.AROUND_A_DIAGNOSIS if is_diagnosis else set())


def _followed_by(name: str, rest: list[str]) -> Heading | None:
    """The heading, if all that follows its name is a unit, its answers, a date's format or the name again."""
    remark = "".join(rest)
    if not remark or _NAMES.get(remark) == name or (name, remark) == ("lymphocytes", "#"):
        return Heading(name)
    if name in (synonyms.BIRTH_DATE, synonyms.VISIT_DATE):
        return Heading(name) if _DATE_FORMAT.fullmatch(remark) else None
    spellings = (remark, remark.removeprefix("in").replace("per", "", 1))
    for heading in (Heading(name, unit) for key, unit in _UNITS if key in spellings):
        if heading.is_understood:
            return heading
    return Heading(name) if name not in MEASURES and _ANSWERS.fullmatch(remark) else None


def with_unit_of(text: str, name: str) -> Heading:
    """That input, in the unit with which this heading ends, if it does."""
    said = words_of(text)
    return next(filter(None, (_followed_by(name, said[start:]) for start in range(len(said) + 1))))


def precedence(text: str) -> tuple[bool, bool]:
    """Of two headings for one input, the lower is read: `Sex` before `Gender`, `Glucose` before `Last Glucose`."""
    said = words_of(text)
    _, before, after = next(_mentions(said, _NAMES), ("", [], []))
    return not synonyms.SECOND_BEST.isdisjoint(said), bool(before) or not synonyms.AROUND_ANY.isdisjoint(after)


def resembles(text: str) -> list[str]:
    """The inputs that a heading mentions or misspells, though it is not known to name them."""
    said = words_of(text)
    found: dict[str, None] = {}
    longest: set[int] = set()
    for name, before, after in _mentions(said, _HINTS):
        own = set(range(len(before), len(said) - len(after)))
        if not own & longest and synonyms.ANOTHER_THING.isdisjoint(before + after):
            found[name] = None
        longest |= own
    if not longest and synonyms.ANOTHER_THING.isdisjoint(said):
        for word in (word for word in dict.fromkeys([*said, "".join(said)]) if len(word) >= _SHORTEST_MISSPELT):
            spellings = [known for known in _HINTS if len(known) >= _SHORTEST_MISSPELT and known[0] == word[0]]
            close = get_close_matches(word, spellings, 1, _LIKENESS)
            inside = [known for known in _OWN_NAMES if known in word and (len(known) > 5 or known == "bmi")]
            found |= dict.fromkeys(_HINTS[known] for known in (*inside, *close))
    if not synonyms.RELATIVES.isdisjoint(said):
        is_diabetes = "diabetes" in found or found.keys() == {"family_history"}
        return ["family_history", "parent_diabetes", "sibling_diabetes"] if is_diabetes else []
    return list(found)


def unit_column_of(text: str) -> str | None:
    """The measure whose unit a column such as `weight_unit` gives for each row."""
    parts = _UNIT_COLUMN.fullmatch(text[:_LONGEST])
    return heading.name if parts and (heading := recognise(parts[1])) else None
