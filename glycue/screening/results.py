"""What a patient's tests of blood sugar have left open.

A result is classified in the unit reported, before any conversion. Results of the same day, or under 12 hours apart,
are one draw, so neither is later than the other. A random glucose is also settled by a fasting or 2-hour one. No HbA1c
settles a glucose where a special group has a test of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from glycue.chart.dates import UNDATED, Spans, When, is_later, on, same_draw, shifted
from glycue.chart.facts import Chart, Order, Result
from glycue.messages import Message
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import LabTest
from glycue.screening.pregnancy import Pregnancies
from glycue.screening.reasons import Doubt

_REPORTED_WITHIN_SECONDS, _DRAWN_WITHIN_DAYS, _KEPT_DAYS = 3600, 30, 7


class Hint(NamedTuple):
    """A high result that cannot be trusted. It makes the test due, and no more."""

    when: When
    finding: str
    doubt: Message
    result: Result | None = None


def sort_results(chart: Chart, pregnancies: Pregnancies, distortions: Spans) -> tuple[list[Result], list[Hint]]:
    """The results that can be trusted, oldest first, and the hints among the rest."""
    trusted: list[Result] = []
    hints: list[Hint] = []
    for name, assay in ASSAYS.items():
        # Without normal hemoglobin the number means nothing at all.
        if name == "hba1c" and chart.found("hemoglobinopathy"):
            continue
        hints += _unreadable(chart, name)
        for result in chart.results.get(name, ()):
            high = result.range is Range.DIABETIC
            if not (high or assay.diagnostic):
                continue
            if not (doubt := _doubt(result, pregnancies, distortions)):
                trusted.append(result)
            elif high:
                hints.append(Hint(result.when, f"{result.describe()} was high", doubt, result))
    return sorted(trusted, key=lambda result: result.when.instant), hints


def _unreadable(chart: Chart, assay: str) -> Iterator[Hint]:
    for found in chart.found(f"unreadable_high_{assay}"):
        finding = f"{ASSAYS[assay].label} {on(found.start)} may be high"
        yield Hint(found.start, finding, Doubt.UNREADABLE())


def _doubt(result: Result, pregnancies: Pregnancies, distortions: Spans) -> Message | None:
    if result.concept == "hba1c":
        cause = distortions.on(result.when.day)
        return Doubt.MISLEADS(cause=cause) if cause else None
    if ASSAYS[result.concept].meter:
        return Doubt.METER()
    if result.admitted:
        return Doubt.ADMITTED()
    return Doubt.PREGNANT() if pregnancies.on(result.when.day) else None


def unsettled_results(
    trusted: list[Result], test: LabTest, is_acute: Callable[[Result], bool], *, treated: bool
) -> list[Result]:
    """The results in the diabetic range that no later test settles, oldest first.

    Only the last two draws of an assay are kept, which is as many as any rule counts.
    """
    unsettled: defaultdict[str, list[Result]] = defaultdict(list)
    lower: defaultdict[str, list[Result]] = defaultdict(list)
    for result in trusted:
        if result.range is Range.DIABETIC:
            earlier = [other for other in unsettled[result.concept] if not same_draw(other.when, result.when)]
            unsettled[result.concept] = [*earlier[-1:], result]
        # A lower result on a glucose-lowering drug is the drug working.
        elif unsettled and not (treated and meet_criteria(_all(unsettled))):
            _settle(unsettled, result, test, lower[result.concept], is_acute)
            lower[result.concept] = [*lower[result.concept][-1:], result]
    return sorted(_all(unsettled), key=lambda result: result.when)


def _settle(
    unsettled: dict[str, list[Result]],
    later: Result,
    test: LabTest,
    lower: list[Result],
    is_acute: Callable[[Result], bool],
) -> None:
    """Drop the results that this one, which is below the diabetic range, puts to rest.

    `lower` are the last such results of its test before it.
    """
    of_other_assays = (result for result in _all(unsettled) if result.concept != later.concept)
    others_stand = meet_criteria(of_other_assays)
    for assay, results in unsettled.items():
        # A high HbA1c is not undone by a normal glucose: the ADA has the abnormal test repeated.
        outranked = later.concept == test.assay or not ASSAYS[assay].diagnostic
        if later.concept == "hba1c" and any(map(is_acute, results)):
            outranked = False
        elif results and (assay == "two_hour_glucose" or (assay, later.concept) == ("fasting_glucose", "hba1c")):
            # One lower result of a less sensitive test only disagrees with it.
            outranked &= any(
                is_later(each.when, results[-1].when) and is_later(later.when, each.when) for each in lower
            )
        if assay == later.concept or (outranked and not others_stand):
            results[:] = [result for result in results if same_draw(result.when, later.when)]


def _all(unsettled: dict[str, list[Result]]) -> list[Result]:
    return [result for results in unsettled.values() for result in results]


def meet_criteria(high: Iterable[Result]) -> bool:
    """Whether there are two abnormal diagnostic results, from one sample or two."""
    return sum(ASSAYS[result.concept].diagnostic for result in high) >= 2


def awaiting(orders: list[Order], tested: When, previous: When, result: Result | None) -> list[Order]:
    """Of the orders for one test, oldest first, those that the last time it was done does not answer.

    Many EHRs leave an order open after its result, and date an add-on after the draw. `previous` is the time before.

    An order from the day of a result is a repeat if it names that result as its reason, or was written after the
    result was issued (an hour after the draw, if that is not given). With dates alone, it is a repeat if another order
    accounts for the result.
    """
    since = shifted(tested.day, -_DRAWN_WITHIN_DAYS) if tested is not UNDATED else tested.day
    of_this_draw = [
        each
        for each in orders
        if is_later(each.when, previous) and since <= each.when.day and not is_later(each.when, tested)
    ]

    def awaits(order: Order) -> bool:
        if not result:
            return is_later(order.when, tested)
        if order.source in result.based_on or result.source in order.prompted_by:
            return order.source not in result.based_on
        if order.when.has_time and result.issued.has_time and order.when <= result.issued:
            # It is an add-on, unless the sample was too old by then.
            return (order.when.day - tested.day).days > _KEPT_DAYS
        if not same_draw(order.when, tested):
            return order.when > tested
        if order.when.has_time and (result.issued.has_time or tested.has_time):
            return result.issued.has_time or order.when.instant > tested.instant + _REPORTED_WITHIN_SECONDS
        # With dates alone, a result accounts for one order.
        others = [each for each in of_this_draw if each is not order]
        return any(result.based_on) or any(each.completed or each.when <= order.when for each in others)

    return [order for order in orders if not order.completed and awaits(order)]


def height(result: Result) -> float:
    """A result as a share of the value at which its test is diabetic, so that different tests can be ranked."""
    return result.reported / ASSAYS[result.concept].cut_offs[result.unit][1]


def with_note(result: Result) -> str:
    return f"{result.describe()} ({result.note})" if result.note else result.describe()
