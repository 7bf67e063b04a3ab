"""What a plain name says, where no code does: which diagnosis it is, or that it is an HbA1c.

A name makes a diabetic only if it has one of the forms below and every word of it is known, since there is no end to
the ways of denying a disease. Any other mention of diabetes leaves it unknown.

A suspicion is unconfirmed diabetes, a relative's is family history, and "in remission" is read as its code is. A goal,
an estimated HbA1c and a GMI are no HbA1c.

tests/chart/test_reading_by_name.py measures the figures in docs/records.md. The three diagnoses missed there are
abbreviated "DIAB KETOACIDOSIS", and that data has only two names for HbA1c.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, wraps

LONGEST_NAME = 200


def _any_of(words: str) -> str:
    """A pattern for any of these comma-separated patterns."""
    return f"(?:{'|'.join(word.strip() for word in words.split(','))})"


_PREVENTION = re.compile(r"diabetes prevention|prevention of (type 2 )?diabetes|\b[mn]?dpp\b(?! (4|iv)\b)")
_MENTION = re.compile(
    r"diab|\b(t[12]dm?|dm|dm[12i]+|n?iddm|gdm|mody|lada|ifg|igt)\b|glucose (in)?tolerance|impaired fasting"
    r"|糖尿病|당뇨|диабет|zucker|sukker|cukrzyc"
)
_TYPE = r"(?:type|typ|tipo|de type) ?(?:1|2|i|ii|one|two|1 5|3c)"
_QUALIFIER = _any_of(
    rf"""{_TYPE}, (?:un|well |poorly |diet )?controlled, (?:non ?)?insulin (?:dependent|treated|requiring), other,
    specified, unspecified, secondary, new onset, newly diagnosed, adult onset, juvenile(?: onset)?, maturity onset,
    brittle, known, (?:drug|steroid|chemical|drug or chemical) induced, post ?transplant, cystic fibrosis related,
    latent autoimmune, pre ?(?:existing|gestational), (?:personal )?(?:history|hx) of, h o"""
)
_DISEASE = _any_of(
    rf"""diabet(?:es|e sucre|e)(?: mellitus)?, t[12]dm?, dm ?(?:1|2|ii), dm(?= {_TYPE}), (?<=[12i] )dm, n?iddm,
    mody, lada"""
)
_LESSER = _any_of(
    r"""pre ?diabet\w+, borderline (?:type 2 )?diabetes, non ?diabetic hyperglyc\w+, ifg, igt,
    impaired (?:fasting \w+|glucose tolerance), gestational (?:diabetes(?: mellitus)?|dm), gdm"""
)
_PROGRESSED = rf"{_LESSER} (?:progressed to|converted to|now)"
_PAST_GESTATIONAL = r"(?:(?:history|hx) of|h o|previous|prior|past) (?:gestational diabetes(?: mellitus)?|gdm)"
_ICD = r"(?:e1[0134]|250)(?: ?\d+)?"
_TREATMENT = r"(?:insulin|metformin|diet|pump|oral(?: \w+ycemics?)?)"
# What is said only of a disease that someone has.
_COURSE = _any_of(
    rf"""with, without, w, wo, mit, ohne, due to, secondary to, on {_TREATMENT}, in remission, stable, diagnosed, since,
    (?:un|well |poorly |diet )?controlled, (?:not )?at (?:goal|target), not (?:well )?controlled, not on insulin,
    not stated as uncontrolled, (?:non ?)?insulin, uncompl\w*"""
)
_GOES_ON = _any_of(
    rf"""{_TYPE}, {_COURSE}, {_ICD}, in adults?, in obese, of the young, unspecified, nos, disorder, hcc, cms, hhs,
    adult, juven\w*, (?:in|during|complicating|affecting) (?:pregnancy|childbirth|the puerperium)"""
)
_COMPLICATION = _any_of(
    r"""\w*neuropathy, \w*angiopathy, retinopathy, nephropathy, maculopathy, macular o?edema, amyotrophy, cataracts?,
    keto ?acidosis, gastroparesis, foot ulcer, foot infection, foot, ulcer, (?:kidney|renal) disease, coma"""
)
_DIABETES = rf"(?:{_QUALIFIER} )*{_DISEASE}"
_CAUSED_BY = rf"(?:due to|associated with|secondary to|{_COMPLICATION} in) {_DIABETES}"
_FORM = re.compile(
    rf"(?:{_ICD} )?(?:(?:(?:{_PROGRESSED} )?{_DIABETES}|(?!with).+ {_CAUSED_BY}|{_COMPLICATION} in {_DIABETES})"
    rf"(?: {_GOES_ON}\b.*)?"
    rf"|(?:(?:{_QUALIFIER}|(?:non ?)?proliferative|background|mild|moderate|severe|bilateral|peripheral) )*"
    rf"diabetic (?:(?:\w+ ){{0,2}}{_COMPLICATION}|on {_TREATMENT})\b.*|{_TYPE} diabetic|[12]型糖尿病|糖尿病)"
)
_STAGE, _KIDNEY_DISEASE = (
    r"stage (?:[1-5][ab]?|i+|iv|v)",
    r"(?:ckd|(?:diabetic )?(?:chronic )?(?:kidney|renal) disease)",
)
# A phrase comes before any word that it starts with. "No", "not", "history" and "stage" are safe only in a phrase.
_KNOWN_WORDS = re.compile(
    r"\b"
    + _any_of(
        rf"""{_PROGRESSED}, with {_PAST_GESTATIONAL}, {_STAGE} {_KIDNEY_DISEASE},
        {_KIDNEY_DISEASE} {_STAGE}, with no (?:evidence of )?(?:diabetic )?(?:{_COMPLICATION}|complications?),
        (?:without|w o) mention of, w o, end stage, associated with, (?:poor|good) control, [12]型糖尿病, 糖尿病,
        {_QUALIFIER}, {_DISEASE}, {_COMPLICATION}, {_GOES_ON}, {_TREATMENT}, (?:19|20)\d\d,
        and, of, in, the, type, diabetic, complications?, komplikationen, manifestations?, spec, underlying condition,
        or unspecified, long term, current, use, therapy, treatment, medications?, drugs?, agents?, steroids?,
        (?:non ?|pre ?)?proliferative, background, mild, moderate, severe, acute, chronic, multiple,
        left, right, both, bilateral, eyes?, feet, toes?, heel, ankle, legs?, lower, limbs?, extremity, skin,
        peripheral, autonomic, sensory, renal, kidney, ophthalmic, retinal, neurologic(?:al)?, neuropathic, circulatory,
        vascular, arterial, disease, ckd, esrd, hyp(?:er|o)glyca?emi[ac], hyperosmolar(?:ity)?, ketosis, gangrene,
        (?:micro|macro)?albuminuria, proteinuria, arthropathy, dermatitis, neuralgia, erectile dysfunction, glaucoma,
        hypertension, (?:hyper|dys)lipida?emia, obesity, pancreatitis, cystic fibrosis,
        on dialysis, (?:first|second|third) trimester, antepartum"""
    )
    + r"\b"
)
# Known words, or signs that `plain` drops, which still deny it.
_DENIED = re.compile(rf"\b(without|wo|w o|ohne) {_DIABETES}\b")
_MINUS = re.compile(r"[(\[] ?[-\u2212\u2013] ?[)\]]|: ?[-\u2212\u2013] ?$")
_READS_AS_A_DIAGNOSIS = re.compile(
    rf"^(?:{_ICD} )?{_DIABETES}(?: {_TYPE})?(?:$| (?:{_COURSE}|and|due for)\b| .*\bdiabet)|^diabetic \w+ detected"
)
_MIGHT_BE_A_COMPLICATION = re.compile(rf"\b{_CAUSED_BY}\b")
_LESSER_NAMED, _PAST_GESTATIONAL_NAMED = re.compile(rf"\b{_LESSER}\b"), re.compile(_PAST_GESTATIONAL)
_RELATIVE = r"family|familial h|\bfhx?\b|\b(mother|father|mom|mum|dad|parent|sister|brother|sibling)s?\b"
_OF_PREGNANCY = re.compile(r"pregnan|childbirth|puerper|trimester|antepartum")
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
        (r"non ?diabetic|(type 1|t1dm?)( diabetes)?( mellitus)? stage [12]$|^stage [12] (type 1|t1d)",),
        (r"suspect|possibl|probabl|likely|query|rule out|\br o\b|provisional|unconfirmed|\?", "diabetes_unconfirmed"),
        (_OF_PREGNANCY.pattern, "diabetes_in_pregnancy_unspecified"),
    )
]
_PRE_EXISTING = re.compile(rf"\b(pre ?(existing|gestational)|{_TYPE}|t[12]dm?|dm ?[12])\b")
_WEEKS = r"(?:\d\d? (?:weeks?|wks?)(?: gestation)?|(?:first|second|third|1st|2nd|3rd) trimester)"
_PREGNANT = re.compile(rf"(?:(?:patient|is|currently|{_WEEKS}) )*pregnan(?:t|cy)(?: {_WEEKS})?")
_HBA1C = re.compile(
    r"\b(h[gae]*b?|h(a?e)moglobin)? ?a ?1 ?c\b|glyc(ated|osylated|o) ?(ha?emoglobin|hg?b)|糖化血[红紅]"
    r"|ha?emoglobin\w? (glyc(ated|osylated)|glyquee|gl[iu]c\w*ada)"
)
_NOT_ITS_RESULT = re.compile(
    r"\b(estimat|predict|project|cgm)|\b(goal|target|indicator|change|delta|date|range|limit)s?\b"
    r"|\b(est|gmi|due|previous(ly)?|prior|times|jds|japan\w*|mono s|(number|count) of)\b|^(average|mean|absolute)"
    r"|\bfrom (\w+ ){0,3}(glucose|eag)\b"
)
# In "HbA1c with estimated average glucose" it is the glucose that is estimated.
_ESTIMATED_GLUCOSE = re.compile(
    r"\b(?:est(?:imated?|imation)? (?:of )?)?(?:(?:average|avg|mean) )?(?:(?:blood|plasma) )?(?:glucose|gluc?|eag)\b"
    r"(?: estimat(?:ed?|ion)$)?"
)
_GLUCOSE = re.compile(
    r"gl[uiy][ck](os[ea]|a?emi)|sugar|zucker|血糖|\b(gluc?|e?ag|e?[am][bp]g|adag|bg|average|avg|mean)\b"
)


def _remembered[T](read: Callable[[str], T]) -> Callable[[str], T]:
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


@_remembered
def names_prevention(name: str) -> bool:
    return bool(_PREVENTION.search(plain(name)))


def diabetes_named(name: str) -> frozenset[str] | None:
    """The concepts of a name that mentions diabetes: none for a denial, and None if it cannot be told."""
    text = plain(name)
    if _MINUS.search(name[:LONGEST_NAME]):
        return frozenset()
    if len(name) <= LONGEST_NAME and _is_plainly_diabetes(text):
        if _OF_PREGNANCY.search(text) and not _PRE_EXISTING.search(text):
            return frozenset({"diabetes_in_pregnancy_unspecified"})
        also = {"diabetes_remission": "in remission" in text}
        also["gestational_diabetes_history"] = bool(_PAST_GESTATIONAL_NAMED.search(text))
        return frozenset({"diabetes", *filter(also.get, also)})
    concepts = next((concepts for pattern, concepts in _OTHERWISE if pattern.search(text)), None)
    if concepts and concepts.isdisjoint({"family_history_diabetes", "diabetes_unconfirmed"}):
        # Such as "Prediabetes or type 2 diabetes", of which the milder half must not be all that is read.
        rest, lesser = _LESSER_NAMED.subn("", text)
        if (lesser and _MENTION.search(rest)) or ("prediabetes" not in concepts and _PRE_EXISTING.search(text)):
            return None
    elif concepts and "diabetes_unconfirmed" in concepts:
        return concepts
    # "Type 2 diabetes, due for eye screening" is not a denial, but nor is it safe to read.
    return None if _READS_AS_A_DIAGNOSIS.search(text) and not _OF_PREGNANCY.search(text) else concepts


@_remembered
def _is_plainly_diabetes(text: str) -> bool:
    return not _KNOWN_WORDS.sub("", text).strip() and not _DENIED.search(text) and bool(_FORM.fullmatch(text))


def might_be_diabetes(name: str) -> bool:
    """Whether it is worded as a diagnosis of diabetes, though not all its words need be known."""
    text = plain(name)
    return bool(_READS_AS_A_DIAGNOSIS.search(text) or _MIGHT_BE_A_COMPLICATION.search(text))


def names_pregnancy(name: str) -> bool:
    return bool(_PREGNANT.fullmatch(plain(name))) and not _MINUS.search(name[:LONGEST_NAME])


@_remembered
def names_hba1c(name: str) -> bool | None:
    """Whether it is the name of an HbA1c's result. None if it does not mention one."""
    text = plain(name)
    return not _NOT_ITS_RESULT.search(_ESTIMATED_GLUCOSE.sub("eag", text)) if _HBA1C.search(text) else None


@_remembered
def mentions_glucose(name: str) -> bool:
    """Whether a result under this name of an HbA1c could be the average glucose that is reported with it."""
    return bool(_GLUCOSE.search(plain(name)))
