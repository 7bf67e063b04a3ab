"""What a plain name says, where no code does: which diagnosis it is, or that it is an HbA1c.

A name makes a diabetic only if it has one of the forms below. Any other mention of diabetes leaves it unknown.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")

LONGEST_NAME = 200


def _any_of(words: str) -> str:
    """A pattern for any of these comma-separated patterns."""
    return f"(?:{'|'.join(word.strip() for word in words.split(','))})"


_MENTION = re.compile(
    r"diab|\b(t[12]dm?|dm|dm[12i]+|n?iddm|gdm|mody|lada|ifg|igt)\b|glucose (in)?tolerance|impaired fasting"
    r"|糖尿病|당뇨|диабет|zucker|sukker|cukrzyc"
)
_TYPE = r"(?:type|typ|tipo|de type) ?(?:1|2|i|ii|one|two|1 5|3c)"
_QUALIFIER = _any_of(
    rf"""{_TYPE}, (?:un|well |poorly |diet )?controlled, (?:non ?)?insulin (?:dependent|treated|requiring), other,
    specified, unspecified, secondary, new onset, newly diagnosed, adult onset, juvenile(?: onset)?, maturity onset,
    brittle, known, (?:drug|steroid|chemical|drug or chemical) induced, post ?transplant, cystic fibrosis related,
    latent autoimmune, pre ?existing, (?:personal )?(?:history|hx) of, h o"""
)
_DISEASE = _any_of(
    rf"""diabet(?:es|e sucre|e)(?: mellitus)?, t[12]dm?, dm ?(?:1|2|ii), dm(?= {_TYPE}), (?<=[12i] )dm, n?iddm,
    mody, lada"""
)
_GOES_ON = _any_of(
    rf"""{_TYPE}, with, without, w, wo, mit, ohne, due to, secondary to, on, in remission, in adults?, of the young,
    (?:un|well |poorly |diet )?controlled, (?:non ?)?insulin, unspecified, nos, disorder, hcc, cms, hhs, uncompl\w*,
    adult, juven\w*, stable, diagnosed, since"""
)
_COMPLICATION = _any_of(
    r"""\w*neuropathy, \w*angiopathy, retinopathy, nephropathy, maculopathy, macular o?edema, amyotrophy, cataracts?,
    keto ?acidosis, gastroparesis, foot ulcer, foot infection, foot, ulcer, (?:kidney|renal) disease, coma"""
)
_IS_DIABETES = re.compile(
    rf"(?:{_QUALIFIER} )*{_DISEASE}(?: {_GOES_ON}\b.*)?"
    rf"|(?:(?:{_QUALIFIER}|(?:non ?)?proliferative|background|mild|moderate|severe|bilateral|peripheral) )*"
    rf"diabetic (?:(?:\w+ ){{0,2}}{_COMPLICATION}\b(?! (?:exam|check|care|clinic|educ)).*|on (?:insulin|oral|diet).*)"
    rf"|.+ (?:due to|associated with|secondary to|{_COMPLICATION} in) (?:{_QUALIFIER} )*{_DISEASE}(?: {_GOES_ON}\b.*)?"
    rf"|{_COMPLICATION} in {_DISEASE}|{_TYPE} diabetic|[12]型糖尿病|糖尿病"
)
_RELATIVE = r"family|familial h|\bfhx?\b|\b(mother|father|parents?|sister|brother|sibling)\b"
# In order: the first that is found decides.
_OTHERWISE = [
    (re.compile(pattern), frozenset(concepts))
    for pattern, *concepts in (
        (r"insipid|\b(renal|bronzed?|phosphate) diabetes|anti ?diabetic|infant of|newborn|maternal|presymptomatic",),
        (r"^(no|not|never|denies|without)\b|ruled out|excluded|negative|unlikely|absent|in error|no evidence(?! of)",),
        (r"screen|prevention|\bat (\w+ )?risk|risk (of|for|factor)|diabetes risk|\bnot due to|\btest(ing)? for",),
        (r"\b(wife|husband|spouse|partner|son|daughter|grand\w+|aunt|uncle|cousin|friend)\b",),
        (_RELATIVE, "family_history_diabetes"),
        (r"(history|hx|h o|previous|prior|past)\b.*(gestational|\bgdm\b)", "gestational_diabetes_history"),
        (r"gestational|\bgdm\b", "gestational_diabetes"),
        (r"\bpre ?diabet|borderline (type 2 )?diabet|non ?diabetic hyperglyc|\bi(fg|gt)\b", "prediabetes"),
        (r"impaired (fasting|glucose tolerance)", "prediabetes"),
        (r"non ?diabetic|(type 1|t1d).*stage [12]$|^stage [12] (type 1|t1d)",),
        (r"suspect|possibl|probabl|likely|query|rule out|\br o\b|provisional|unconfirmed|\?", "diabetes_unconfirmed"),
        (r"pregnan|childbirth|puerper", "diabetes_in_pregnancy_unspecified"),
    )
]
_PRE_EXISTING = re.compile(rf"pre ?(existing|gestational) ({_TYPE} )?diabetes|^{_TYPE} diabetes.* pregnan")
_HBA1C = re.compile(
    r"\b(h[gae]*b?|h(a?e)moglobin)? ?a ?1 ?c\b|glyc(ated|osylated|o) ?(ha?emoglobin|hg?b)|糖化血[红紅]"
    r"|ha?emoglobin\w? (glyc(ated|osylated)|glyquee|gl[iu]c\w*ada)"
)
_NOT_ITS_RESULT = re.compile(
    r"goal|target|estimat|predict|project|\bgmi\b|cgm|indicator|change|delta|date|due|previous|prior|range|limit"
    r"|\b(jds|japan\w*|mono s)\b|^(eag|average|mean|absolute)|(number|count) of|times"
)


def _remembered(read: Callable[[str], T]) -> Callable[[str], T]:
    """A reader of names that is quick on one seen before. It reads, and keeps, only the start of a long one."""
    cached = lru_cache(maxsize=8192)(read)
    return wraps(read)(lambda name: cached(name[:LONGEST_NAME]))


@_remembered
def plain(name: str) -> str:
    """A name in lower case, without accents or punctuation other than a question mark."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    bare = unicodedata.normalize("NFC", "".join(each for each in letters if not unicodedata.combining(each)))
    return " ".join(re.findall(r"[^\W_]+|\?", bare))


@_remembered
def mentions_diabetes(name: str) -> bool:
    return bool(_MENTION.search(plain(name)))


def diabetes_named(name: str) -> frozenset[str] | None:
    """The concepts of a name that mentions diabetes: none for a denial, and None if it cannot be told."""
    text = plain(name)
    otherwise = next((concepts for pattern, concepts in _OTHERWISE if pattern.search(text)), None)
    if otherwise:
        is_of_pregnancy = otherwise & {"gestational_diabetes", "diabetes_in_pregnancy_unspecified"}
        return frozenset({"diabetes"}) if is_of_pregnancy and _PRE_EXISTING.search(text) else otherwise
    if not _IS_DIABETES.fullmatch(text):
        return otherwise
    # "Type 2 diabetes, due for eye screening" is not a denial, but nor is it safe to read.
    return frozenset({"diabetes"}) if otherwise is None else None


@_remembered
def names_hba1c(name: str) -> bool | None:
    """Whether it is the name of an HbA1c's result. None if it does not mention one."""
    text = plain(name)
    return not _NOT_ITS_RESULT.search(text) if _HBA1C.search(text) else None
