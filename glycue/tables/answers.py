"""Answers in words, as clinics record them: sex, race, ethnicity, smoking, and yes or no.

Each reader gives None for an unknown answer, such as "Patient declined", and raises BadCellError for any other text.
"""

import re
import string
import unicodedata
from collections.abc import Mapping

from glycue.errors import GlycueError


class BadCellError(GlycueError):
    """A cell cannot be read. The message completes a sentence that starts with the column's name."""


class VagueError(BadCellError):
    """An answer such as "non-smoker" is sound, but fits more than one level."""


_LONGEST = 200
_BLANKS = string.whitespace + "\0\N{NO-BREAK SPACE}?.-\N{EN DASH}\N{EM DASH}"
_UNKNOWN = re.compile(
    r"n ?a|nan|nat|null|none|nil|n ?[dkr]|unk?|ukn|missing|blank|pending|tbd|tnp|qns|cancell?ed|div 0|value|ref"
    r"|no (data|info|information|answer|response|results?|value|record|matching concept)( on file| found)?"
    r"|((the )?(patient|pt|i|person|client) )?(asked but |other |(smoking )?status |tobacco smoking consumption )?("
    r"unknown|unspecified|undisclosed|unreported|unavailable|unobtainable|undetermined|unanswered|unsure|unable"
    r"|declined?s?|refused?s?|(do not|don t|does not|doesn t|did not) (know|wish|want|answer|say|disclose|report)"
    r"|(prefer|prefers|preferred|choose|chooses|chose|would rather) not"
    r"|(data |information )?(not|never) (yet )?(assessed|asked|recorded|reported|documented|stated|specified|known"
    r"|given|provided|available|applicable|collected|obtained|disclosed|answered|done|measured|taken"
    r"|tested|sure|on file)"
    r")( [a-z ]*)?"
)


def words(text: str) -> str:
    """The text in lower case, with one space for each run of spaces and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:_LONGEST]).casefold()))


def is_unknown(text: str) -> bool:
    """Whether a cell stands for no value. Other lone symbols, such as a tick or a plus, mean something."""
    return not text.strip(_BLANKS) or bool(_UNKNOWN.fullmatch(words(text)))


def _patterns(**by_level: str) -> Mapping[str, re.Pattern[str]]:
    return {level: re.compile(pattern) for level, pattern in by_level.items()}


def _whole(said: str, patterns: Mapping[str, re.Pattern[str]]) -> str | None:
    return next((level for level, pattern in patterns.items() if pattern.fullmatch(said)), None)


_SEXES = _patterns(
    male=r"(\d |m |cis |cisgender )?(male|man)( m| \d)?|m|masculine?|masculino|männlich|homme|hombre|男",
    female=r"(\d |f |cis |cisgender )?(female|woman)( f| \d)?|f|feminine?|féminin|femenino|weiblich|femme|mujer|女",
)
_NO_SEX_AT_BIRTH = re.compile(r"[uxo]|other|non ?binary|intersex|indeterminate|ambiguous|gender ?queer|trans.*")


def sex(text: str) -> str | None:
    """male or female. An answer that gives no sex at birth, such as "non-binary", is unknown."""
    if found := _whole(said := words(text), _SEXES):
        return found
    if is_unknown(text) or _NO_SEX_AT_BIRTH.fullmatch(said):
        return None
    raise BadCellError("is not male or female")


_HISPANIC = (
    r"hispanic|hisp|latin[oaxe]?|latin american|spanish|spaniard|mexican|chican[oa]|puerto ric[ao]n?|cuban|dominican"
    r"|salvadoran|guatemalan|honduran|colombian|(central|south) american(?! indian)"
)
_NOT_HISPANIC = re.compile(rf"\b(no|non|not)( of)? ?({_HISPANIC})( (or|a|o|x|origin|{_HISPANIC})\b)*|\bnh\b")
# In this order, and each match is taken out: "American Indian" is not Indian, nor "North African" African.
_RACES = _patterns(
    hispanic=rf"\b(other )?({_HISPANIC})\b",
    other=r"\b(american indian|(native|indigenous) american|alaskan? native|native alaskan|ai ?an|nh ?o?pi|hawaiian"
    r"|(other )?pacific islander|samoan|tongan|guamanian|chamorro|m[aā]ori|aboriginal|indigenous|first nations?"
    r"|mixed|(multi|bi) ?racial|multi ?race|multiple|two or more|more than one)\b",
    white=r"\b(white|caucasian|european|middle eastern|north african|arab)\b",
    black=r"\b(black|(?<!south )african|afro|haitian|jamaican|somali|nigerian|ethiopian|west indian)\b",
    asian=r"\b(asian|indian|chinese|filipin[oa]|japanese|korean|vietnamese|pakistani|bangladeshi|cambodian|hmong"
    r"|laotian|thai|taiwanese|burmese|nepal(i|ese)|sri lankan|indonesian|malay(sian)?)\b",
)
_OTHER_RACE = re.compile(
    r"(some |any )?(an)?other( races?| ethnic group| not listed)?|(race )?not listed|none of (the above|these)"
)
_RACE_LETTERS = {"w": "white", "b": "black", "aa": "black", "h": "hispanic", "o": "other"}


def race(text: str) -> str | None:
    """asian, black, hispanic, white or other. Hispanic comes before any race, and two races are other."""
    if is_unknown(text) or (said := words(text)) == "u":
        return None
    rest, found = _NOT_HISPANIC.sub("", said).strip(), []
    if not rest and said:
        return None
    if said in _RACE_LETTERS or _OTHER_RACE.fullmatch(rest):
        return _RACE_LETTERS.get(said, "other")
    if not re.search(r"\b(no|non|not) ?(white|black|asian|caucasian)", rest):
        for level, pattern in _RACES.items():
            rest, count = pattern.subn("", rest)
            found += [level] * bool(count)
    if not found:
        raise BadCellError("is not asian, black, hispanic, white or other")
    return found[0] if len(found) == 1 or found[0] == "hispanic" else "other"


def is_hispanic(text: str) -> bool | None:
    """Whether an ethnicity is Hispanic. One that names another origin is not."""
    if is_unknown(text) or (said := words(text)) == "u":
        return None
    if _NOT_HISPANIC.search(said):
        return False
    for reader, yes in ((race, "hispanic"), (yes_or_no, True)):
        try:
            return reader(text) == yes
        except BadCellError:
            continue
    raise BadCellError("is neither Hispanic nor not Hispanic")


_TOBACCO = r"( (a|cigarettes?|tobacco|smok(er|ed|es|ing)|use[dr]?))*"
_HOW_OFTEN = r"(current(ly)?|active|daily|every ?day|some ?days?|light|heavy|moderate|occasional(ly)?|social|regular)"
_SMOKING = _patterns(
    never=rf"(has )?(never|(lifelong|lifetime) non) ?(smoker|smoked)?{_TOBACCO}( passive.*)?|passive.* never smoker",
    former=rf"(former(ly)?|ex|past|previous(ly)?|prior|quit|stopped|used to smoke) ?(smoker)?( {_HOW_OFTEN})?{_TOBACCO}"
    r"( quit| stopped)?( in| on)?( \d+)*( (years?|yrs?|months?) ago)?",
    current=rf"(yes |smok(er|es) )?{_HOW_OFTEN}( {_HOW_OFTEN})*{_TOBACCO}( {_HOW_OFTEN})?( \d+)*( ppd)?"
    r"|(cigarette |tobacco )?(smoker|smokes( tobacco)?( daily)?)|y|yes|true",
)
_VAGUE_SMOKING = re.compile(
    rf"n|no|false|denies|(current(ly)? )?(no|non|not|does not|denies) ?(current(ly)?|smoker?)?{_TOBACCO}"
    r"|passive.*|smoker current status unknown|ever( smoker| smoked)?"
)


def smoking(text: str) -> str | None:
    """current, former or never. "Non-smoker" and "no" may be either of the last two, and raise VagueError."""
    if is_unknown(text):
        return None
    if found := _whole(said := words(text).removesuffix(" finding"), _SMOKING):
        return found
    if _VAGUE_SMOKING.fullmatch(said):
        raise VagueError("does not say which of current, former and never")
    raise BadCellError("is not current, former or never")


_YES_OR_NO = _patterns(
    yes=r"(1 )?yes( 1)?|y|true|t|pos|positive|present|ja|oui|s[ií]|wahr|vrai|verdadero",
    no=r"(0 )?no( 0)?|n|false|f|neg|negative|absent|denies|nein|non|falsch|faux|falso",
)


def yes_or_no(text: str) -> bool | None:
    if re.fullmatch(r"\s*[01]([.,]0+)?\s*", text):
        return text.strip()[0] == "1"
    if is_unknown(text):
        return None
    if not (found := _whole(words(text), _YES_OR_NO)):
        raise BadCellError("is not yes, no, 1 or 0")
    return found == "yes"
