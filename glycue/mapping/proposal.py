"""A concept proposed for a code, with the reasons to doubt it."""

from collections.abc import Sequence
from typing import NamedTuple

from glycue.mapping.evidence import SiteCode
from glycue.messages import Kind, Message


class Doubt(Kind):
    """Why a proposal is not sure."""

    NO_SYSTEM = "it lacks a code or a system, so only the EHR can mend it"
    NO_NAME = "no name says what it is"
    ONLY_BY_VALUES = "only its unit and values suggest it"
    FITS_SEVERAL = "its unit and values fit {labels}"
    OTHER_WORDS = "its name also says {words}"
    SEVERAL_NAMES = "the code is also used under other names"
    NOT_PLAIN = "its name only resembles one"
    FEW = "too few patients or values to judge by"
    NO_NUMBERS = "many of its values are not numbers"
    NO_UNIT = "many of its values have no unit"
    OTHER_UNIT = "some values are in {unit}, which Glycue does not read for it"
    UNUSUAL_VALUES = "its values are not like those of adults"
    OTHER_SPECIMEN = "some results are of another specimen"
    NOT_LABORATORY = "it may come from a meter or a blood gas analyser"
    OTHER_PANEL = "it is drawn with {panel}"
    NO_PANEL = "it does not say serum or plasma, and is not drawn with {panel}"
    UNCOMMON = "few of the site's patients have it, for so common a test"
    RIVAL = "another code of the same draws looks just as likely"
    UNKNOWN_LOAD = "check the load and the timing"
    UNKNOWN_EQUATION = "only an eGFR by CKD-EPI 2021 may be mapped"
    NEEDS_ANSWERS = "its answers must be standard codes, or be mapped too"


class Spread(NamedTuple):
    """The quartiles of a code's values, in its commonest unit."""

    lower: float
    median: float
    upper: float
    unit: str
    """As Glycue writes it. Empty if it has none, or one that Glycue does not know."""


class Proposal(NamedTuple):
    """A code that could matter, and what it seems to stand for."""

    code: SiteCode
    concept: str | None
    doubts: Sequence[Message]
    spread: Spread | None = None
    drawn_with: str = ""
    default_unit: str | None = None
    """The only unit in which its values fit, if they have none."""

    @property
    def is_sure(self) -> bool:
        return bool(self.concept) and not self.doubts

    def doubted(self, doubt: Message) -> Proposal:
        return self._replace(doubts=[*self.doubts, doubt])
