"""Codes as records hold them, and which system each really belongs to.

A system may be an OID, or be missing if the code has the shape of LOINC or SNOMED CT. A code without its system's
shape, such as LOINC 38939, is a local code.

A diagnosis may be in any edition of ICD-9 or ICD-10, under any address. Where the address does not name ICD, the code
needs its dot (E10 to E14 do not), and it is not taken for diabetes if its name is of something else. A German code may
be followed by its certainty and its side, as in "E11.90 G": G is confirmed, V unconfirmed, A excluded, and Z (a past
state) is set aside. A SNOMED CT expression is read by its first focus concept, unless it has a context such as "known
absent".
"""

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
ATC = "http://www.whocc.no/atc"
ICD_10 = "http://hl7.org/fhir/sid/icd-10"
ICD_10_CM = "http://hl7.org/fhir/sid/icd-10-cm"
ICD_9_CM = "http://hl7.org/fhir/sid/icd-9-cm"
ROLE_CODE = "http://terminology.hl7.org/CodeSystem/v3-RoleCode"
CDC_RACE = "urn:oid:2.16.840.1.113883.6.238"
LOCAL = "local"
"""In an extract, the system of a code that is given without one, and of a result that has only a name."""
ANY_ICD_10 = "an edition of ICD-10"

_OIDS = {
    "2.16.840.1.113883.6.1": LOINC,
    "2.16.840.1.113883.6.96": SNOMED,
    "SNOMED": SNOMED,
    "2.16.840.1.113883.6.88": RXNORM,
    "2.16.840.1.113883.6.73": ATC,
    "2.16.840.1.113883.6.3": ICD_10,
    "2.16.840.1.113883.6.90": ICD_10_CM,
    "2.16.840.1.113883.6.103": ICD_9_CM,
    # ICD-9-CM as a whole, and the WHO's ICD-9.
    "2.16.840.1.113883.6.2": ICD_9_CM,
    "2.16.840.1.113883.6.42": ICD_9_CM,
    "2.16.840.1.113883.5.111": ROLE_CODE,
}
_ALIASES = {
    **_OIDS,
    **{f"urn:oid:{oid}": system for oid, system in _OIDS.items()},
    **{system.replace("http:", "https:"): system for system in _OIDS.values()},
    **{f"{system}/": system for system in _OIDS.values()},
    "http://hl7.org/fhir/sid/icd-9": ICD_9_CM,
}
_ICD_10_SHAPE = re.compile(r"[A-Z]\d[\dA-Z](\.?[\dA-Z-]{1,4}|\.)? ?[*+†!]?", re.IGNORECASE)
_SHAPES = {
    LOINC: re.compile(r"(L[AP])?\d{1,7}-\d"),
    SNOMED: re.compile(r"\d{6,18}"),
    RXNORM: re.compile(r"\d{1,8}"),
    ATC: re.compile(r"[A-Z](\d\d([A-Z]{1,2}(\d\d)?)?)?", re.IGNORECASE),
    **dict.fromkeys((ICD_10, ICD_10_CM, ANY_ICD_10), _ICD_10_SHAPE),
    ICD_9_CM: re.compile(r"(\d{3}|V\d\d|E\d{3})(\.?\d{1,2})?", re.IGNORECASE),
    ROLE_CODE: re.compile(r"\w+"),
}
# With its dot, an ICD code is like no other.
_DOTTED = {ANY_ICD_10: re.compile(r"[A-UZ]\d\d\.[\dA-Z]{1,4}[*+†!]?"), ICD_9_CM: re.compile(r"(\d{3}|V\d\d)\.\d\d?")}
_UNDOTTED_DIABETES = re.compile(r"E1[0-4]\d{0,4}")
# ICD is CIM in French, CIE in Spanish and CID in Portuguese.
_NAMES_ICD = re.compile(r"(?:icd|cim|cie|cid|\bi)[-_ ]?(10|9)(?!\d)[-_ ]?(cm|pcs|am\b)?", re.IGNORECASE)
# German records put the certainty and the side after the code, in either order.
_MARKED = re.compile(r"([A-Z]\d\d(?:\.?[\d-]{1,2})?[*+†!]?)( *)(?=[A-Z])[RLB]? *([GVAZ]?) *[RLB]?", re.IGNORECASE)
_GERMAN = re.compile(r"10[-_ ]?gm|1\.2\.276\.0\.76\.5\.", re.IGNORECASE)
_GERMAN_DIABETES = re.compile(r"E1[0-4]\.\d\d")
_SNOMED_EDITION = re.compile(r"https?://snomed\.info/x?sct/")
_TERM = re.compile(r"\|[^|]*\||\s|^(===|<<<)")
# "Finding context" and "Subject relationship context", by which an expression says "absent" or "in a relative".
_CONTEXTS = ("408729009", "408732007")
_LONGEST = 1000


def each[T](repeating: tuple[T, ...] | T | None) -> tuple[T, ...]:
    """The items of a repeating field. Epic sends some of these as a single object."""
    if isinstance(repeating, tuple):
        return repeating
    return () if repeating is None else (repeating,)


class Coding(Struct, gc=False):
    """A code, in the system that it belongs to."""

    system: str | None = None
    code: str | int | None = None
    display: str | None = None


class CodeableConcept(Struct, gc=False):
    """One thing as a record names it: by any number of codes, and in words."""

    coding: tuple[Coding, ...] | Coding | None = None
    text: str | None = None

    def codes(self) -> set[str]:
        """The bare codes, for statuses and categories, which need no system."""
        return {str(coding.code).lower() for coding in each(self.coding)}

    def names(self) -> list[str]:
        displays = [coding.display for coding in each(self.coding) if coding.display]
        return [self.text, *displays] if self.text else displays


class Certainty(Enum):
    """The letter after a code of ICD-10-GM."""

    CONFIRMED = "G"
    SUSPECTED = "V"
    EXCLUDED = "A"
    PAST = "Z"


class Code(NamedTuple):
    """A code, in the system that it was found to belong to."""

    system: str
    code: str
    is_standard: bool
    """Whether it is of a standard system, and has that system's shape. Any other is a local code."""
    is_guessed: bool = False
    """Whether only its shape shows the system."""
    certainty: Certainty = Certainty.CONFIRMED


def standard_address(system: str) -> str:
    """The usual address of a system, however it is written."""
    return SNOMED if _SNOMED_EDITION.match(system) else _ALIASES.get(system, system)


def code_of(coding: Coding, *, is_diagnosis: bool = False) -> Code:
    """What a coding holds. A diagnosis can be in ICD under any address, where a procedure's 25.01 would be 250.1."""
    return _code((coding.system or "")[:_LONGEST], str(coding.code or "")[:_LONGEST].strip(), is_diagnosis)


@lru_cache(maxsize=4096)
def _code(address: str, code: str, is_diagnosis: bool) -> Code:
    system = standard_address(address)
    marked = _MARKED.fullmatch(code) if is_diagnosis else None
    # With no space before it, the letter can be part of the code in another edition.
    if marked and (marked[2] or _GERMAN.search(address) or _GERMAN_DIABETES.match(code)):
        found = _code(address, marked[1], is_diagnosis)
        if found.is_standard:
            return found._replace(certainty=Certainty(marked[3].upper() or "G"))
    if system == SNOMED and not code.isdigit():
        focus, _, refinement = _TERM.sub("", code).partition(":")
        code = code if any(context in refinement for context in _CONTEXTS) else focus.partition("+")[0]
    if system in _SHAPES:
        # Records often give ICD-10-CM's codes under the address of the WHO's.
        edition = ANY_ICD_10 if system == ICD_10 else system
        return Code(edition, code, True) if _SHAPES[system].fullmatch(code) else Code(system, code, False)
    if not system and (shaped := next((own for own in (LOINC, SNOMED) if _SHAPES[own].fullmatch(code)), None)):
        return Code(shaped, code, True)
    return (_as_icd(system, code) if is_diagnosis else None) or Code(system, code, False)


def _as_icd(address: str, code: str) -> Code | None:
    if named := _NAMES_ICD.search(address):
        edition = (named[2] or "").lower()
        # Australia's E09 is prediabetes, and ICD-10-CM's is diabetes.
        system = ICD_9_CM if named[1] == "9" else {"cm": ICD_10_CM, "am": ICD_10}.get(edition, ANY_ICD_10)
        return Code(system, code, True) if edition != "pcs" and _SHAPES[system].fullmatch(code) else None
    if dotted := next((system for system, shape in _DOTTED.items() if shape.fullmatch(code)), None):
        return Code(dotted, code, True, is_guessed=True)
    return Code(ANY_ICD_10, code, True, is_guessed=True) if _UNDOTTED_DIABETES.fullmatch(code) else None


def is_standard(concept: CodeableConcept | None) -> bool:
    """Whether a code that matches no value set is known to be irrelevant, and not just unrecognised."""
    return any(code_of(coding).is_standard for coding in each(concept.coding)) if concept else False
