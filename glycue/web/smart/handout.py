"""What the patient's page says. It names a diagnosis only once that is in the chart."""

from enum import StrEnum
from typing import NamedTuple

from glycue.chart.dates import When, months_before
from glycue.chart.facts import Result
from glycue.predictors.glycemia import ASSAYS
from glycue.predictors.units import amount
from glycue.screening.assessment import Priority, Topic
from glycue.screening.reasons import Reason
from glycue.web.smart.review import Review

_NEW_FOR_MONTHS = 12


class About(StrEnum):
    """The subject of a page."""

    SCREENING = "screening"
    PREDIABETIC = "prediabetic"
    ONE_HIGH = "one-high"
    CRITERIA_MET = "criteria-met"
    URGENT = "urgent"
    DIAGNOSED = "diagnosed"


_BY_TOPIC = {Topic.SCREEN: About.SCREENING, Topic.CONFIRM: About.ONE_HIGH, Topic.DIAGNOSE: About.CRITERIA_MET}


class Handout(NamedTuple):
    """A page's subject, and the result that it explains."""

    about: About
    result: Result | None = None

    @property
    def reading(self) -> str:
        """The result, such as "HbA1c 6.2% on 1 June 2026"."""
        if not (result := self.result):
            return ""
        number = result.comparator + amount(result.reported, result.unit, exact=True)
        return f"{ASSAYS[result.concept].label} {number} {_on(result.when)}".strip()

    @property
    def limits(self) -> list[str]:
        """Where the prediabetic and the diabetic range start, in the result's unit. A random glucose has none."""
        if not (self.result and (assay := ASSAYS[self.result.concept]).diagnostic):
            return []
        return [amount(limit, self.result.unit, exact=True) for limit in assay.cut_offs[self.result.unit]]


def handout_for(review: Review) -> Handout | None:
    """The patient's page, unless there is nothing to tell them."""
    grounds = review.grounds
    advice = grounds.advice
    if advice and advice.priority is Priority.URGENT:
        return Handout(About.URGENT, advice.result)
    if advice and advice.topic in _BY_TOPIC:
        return Handout(_BY_TOPIC[advice.topic], None if advice.topic is Topic.SCREEN else advice.result)
    if grounds.prediabetic:
        return Handout(About.PREDIABETIC, grounds.prediabetic)
    if grounds.grounds[0].kind is Reason.DIAGNOSED:
        is_new = review.chart.found("diabetes")[0].start.day >= months_before(grounds.as_of, _NEW_FOR_MONTHS)
        return Handout(About.DIAGNOSED) if is_new else None
    return Handout(About.SCREENING) if grounds.estimate or review.is_on_order else None


def _on(when: When) -> str:
    if when.is_partial:
        return when.text and f"in {when.text}"
    return f"on {when.day.day} {when.day:%B %Y}"
