"""The outcome of screening one patient."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple

from glycue.chart.dates import When
from glycue.chart.facts import Ignored, Known, Result
from glycue.messages import Message
from glycue.models.model import Model
from glycue.predictors.glycemia import ASSAYS


class Decision(StrEnum):
    """Whether a test is due."""

    NOT_ELIGIBLE = "not-eligible"
    CONFIRM = "confirm"
    INSUFFICIENT_DATA = "insufficient-data"
    UP_TO_DATE = "up-to-date"
    RECOMMEND = "recommend"
    NO_MODEL = "no-model"
    BELOW_THRESHOLD = "below-threshold"


class Topic(StrEnum):
    """What a piece of advice is about."""

    SCREEN = "screen"
    CONFIRM = "confirm"
    DIAGNOSE = "diagnose"
    PREDIABETES = "prediabetes"


class Offer(StrEnum):
    """A draft that a card can offer."""

    TEST = "test"
    DIAGNOSIS = "diagnosis"
    REFERRAL = "referral"


class Priority(StrEnum):
    """How much a piece of advice matters, from most to least."""

    URGENT = "urgent"
    HIGH = "high"
    NORMAL = "normal"
    LOW = "low"

    @property
    def rank(self) -> int:
        """Its place, from 0 for urgent."""
        return _RANKS[self]


_RANKS = {priority: rank for rank, priority in enumerate(Priority)}


class LabTest(StrEnum):
    """A test that a card can offer."""

    HBA1C = "hba1c"
    FASTING_GLUCOSE = "fasting-glucose"
    OGTT = "ogtt"

    @property
    def key(self) -> str:
        """Its name in the settings."""
        return self.name.lower()

    @property
    def assay(self) -> str:
        return "two_hour_glucose" if self is LabTest.OGTT else self.key

    @property
    def label(self) -> str:
        return "glucose tolerance test" if self is LabTest.OGTT else ASSAYS[self.assay].label

    @property
    def with_article(self) -> str:
        return "an HbA1c" if self is LabTest.HBA1C else f"a {self.label}"


@dataclass(frozen=True)
class Estimate:
    """A model's risk for one patient."""

    model: Model
    risk: float
    threshold: float
    contributions: dict[str, float]
    details: dict[str, Any]

    @property
    def reaches_threshold(self) -> bool:
        return self.risk >= self.threshold

    def describe(self) -> str:
        return f"{percent(self.risk)} risk of {self.model.card.predicts}"


@dataclass(frozen=True)
class Advice:
    """What a card says to do, in a few words and none of them from the record."""

    topic: Topic
    priority: Priority
    finding: str
    action: str
    offers: tuple[Offer, ...]
    weight: float
    """Its place within its priority: a result as a share of the diabetic cut-off, or else a risk."""
    result: Result | None = None
    """The one that it is about, if any."""
    is_on_order: bool = False
    estimate: Estimate | None = None
    """Set where it rests on the chance of diabetes itself."""

    @property
    def offers_order(self) -> bool:
        return Offer.TEST in self.offers


class OnRecord(NamedTuple):
    """When the chart last shows each step of care, if it does. An entry with no date gives `UNDATED`."""

    ordered: When | None = None
    """A test of blood sugar, whether or not it has been done."""
    diagnosed: When | None = None
    """With prediabetes, or with diabetes that is confirmed."""
    referred: When | None = None
    tested: When | None = None
    """With a trusted result of an HbA1c, a fasting glucose or a tolerance test."""
    found: When | None = None
    """Such a result in the prediabetic or the diabetic range."""


@dataclass
class Assessment:
    """The decision for one patient, with all that it rests on."""

    patient: str
    as_of: date
    decision: Decision
    test: LabTest
    grounds: list[Message]
    """The reasons. The first is the ground of the decision."""
    estimate: Estimate | None
    predictors: dict[str, Known]
    missing: list[str]
    """Predictors that this model, or one listed before it, would have used."""
    ignored: list[Ignored]
    unread: dict[str, str]
    """By prefetch key, why a source could not be read in full."""
    advice: Advice | None = None
    """What to do, where there is anything."""
    by_model: bool = False
    """Whether the risk made the decision, and no rule before it."""
    diabetes_estimate: Estimate | None = None
    shows_risk: bool = True
    """False where HbA1c misleads, so that the chance of a high one is no figure to show."""
    earlier_ids: tuple[str, ...] = ()
    """Of the records that were merged into this patient's."""
    blood_sugar: dict[str, tuple[Result, ...]] = field(default_factory=dict)
    """By assay, every result as the rules read it, trusted or not."""
    trusted_hba1c: list[Result] = field(default_factory=list)
    """Oldest first. Empty if what would cast doubt on one, or come before it, could not be read."""
    withdrawn_hba1c: tuple[When, ...] = ()
    """When each was drawn that is now marked as entered in error, or cancelled."""
    skipped: frozenset[str] = frozenset()
    """The sources that were not asked for, since they could not change the answer."""
    prediabetic: Result | None = None
    """The result of the past year that shows prediabetes, even if nothing is left to do about it."""
    on_record: OnRecord = field(default_factory=OnRecord)
    if_held_back: Assessment | None = None
    """The advice about that result, for when a test is due but its card is held back."""
    cards: list[dict[str, Any]] = field(default_factory=list)

    @property
    def reasons(self) -> list[str]:
        """The grounds, as sentences."""
        return list(map(str, self.grounds))

    @property
    def alarm(self) -> str | None:
        """What a warning is about, by which a new one is told from one that was answered."""
        if not (advice := self.advice) or advice.priority.rank > Priority.HIGH.rank:
            return None
        about = advice.result.describe() if advice.result else "likely diabetes"
        return f"urgent: {about}" if advice.priority is Priority.URGENT else about

    @property
    def diabetes_risk(self) -> float | None:
        return self.diabetes_estimate.risk if self.diabetes_estimate else None

    @property
    def last_hba1c(self) -> date:
        return max((result.when.day for result in self.blood_sugar["hba1c"]), default=date.min)

    @property
    def risk(self) -> float | None:
        return self.estimate.risk if self.estimate else None

    def to_dict(self) -> dict[str, Any]:
        """What `glycue assess --json` prints."""
        estimate = self.estimate
        return {
            "patient": self.patient,
            "as_of": self.as_of.isoformat(),
            "decision": self.decision.value,
            "test": self.test.value,
            "advice": self.advice and {"topic": self.advice.topic.value, "priority": self.advice.priority.value},
            "reasons": self.reasons,
            "model": estimate.model.id if estimate else None,
            "risk": self.risk,
            "threshold": estimate.threshold if estimate else None,
            "diabetes_risk": self.diabetes_risk,
            **(estimate.details if estimate else {}),
            "contributions": estimate.contributions if estimate else {},
            "predictors": {name: known.to_dict() for name, known in self.predictors.items()},
            "missing": self.missing,
            "ignored": [{"source": ignored.source, "why": ignored.why} for ignored in self.ignored],
            "unread": self.unread,
            "cards": self.cards,
        }


def percent(probability: float) -> str:
    """A risk in words. No model here is good enough to claim certainty."""
    if probability < 0.005:
        return "under 1%"
    return "over 99%" if probability >= 0.995 else f"{probability:.0%}"


def sentence_case(text: str) -> str:
    """The text with a capital. Unlike `str.capitalize`, it leaves HbA1c, BMI and eGFR as they are."""
    return text if text.startswith("eGFR") else text[0].upper() + text[1:]
