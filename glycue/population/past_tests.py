"""A patient's past screening tests, each with what was known before it: the rows of `validation.csv`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from glycue.chart.dates import UNDATED, Now, When, months_before, same_draw
from glycue.chart.drugs import GLUCOSE_LOWERING
from glycue.chart.facts import Chart, Finding, Result
from glycue.pipeline import Pipeline
from glycue.predictors.catalogue import EARLIER_RESULTS, PREDICTORS
from glycue.screening.assessment import LabTest
from glycue.screening.case import Case
from glycue.screening.reasons import Reason

_NOT_OF_BLOOD = {
    name for name, known in PREDICTORS.items() if known.source in {"bodySize", "bloodPressure", "socialHistory"}
}
_FOLLOW_UP = {Reason.DOUBTFUL_RESULT, Reason.SIGNS_OF_PREDIABETES, Reason.PAST_PREGNANCY}
_OF_THE_TEST = ("hba1c_done", "unreadable_high_hba1c")


def screening_tests(
    chart: Chart, chart_on: Callable[[Now], Chart], pipeline: Pipeline, *, with_draw: bool
) -> Iterator[dict[str, Any]]:
    """A row for each HbA1c that was a screening test of someone with a risk.

    Whether a test counts rests only on what came before it. To keep one for each patient would bias the rows: the
    first has no earlier result, and the last is often the last because it was high.
    `with_draw` leaves in the draw's other labs, which the hook lacks. They never enter the earlier results.
    """
    tests, has_row = [test for test in chart.results.get("hba1c", ()) if not test.when.is_partial], False
    for place, test in enumerate(tests):
        day = test.when.day
        if has_row and tests[place - 1].when.day >= months_before(day, pipeline.policy.rules.retest_months):
            continue
        that_day = chart_on(Now.on(day))
        [assessment] = pipeline.assess([then := _before(that_day, test.when, with_draw)])
        is_follow_up = any(ground.kind in _FOLLOW_UP for ground in assessment.grounds)
        if assessment.estimate and not is_follow_up and assessment.test is LabTest.HBA1C:
            values, has_row = {name: known.value for name, known in assessment.predictors.items()}, True
            earlier = Case(_before(that_day, test.when, False), pipeline.policy).values if with_draw else values
            row = {"patient": chart.patient_id, "date": day, "hba1c": test.value}
            yield values | {name: earlier.get(name) for name in EARLIER_RESULTS} | row
        elif then.found("diabetes"):
            return


def is_undatable(chart: Chart) -> bool:
    """Whether a tested patient has something with no date that may have followed from the test."""
    starts = [each.start for each in chart.found("diabetes", "prediabetes")]
    starts += [drug.start for drug in chart.drugs if drug.classes & GLUCOSE_LOWERING]
    return bool(chart.results.get("hba1c")) and UNDATED in starts


def _before(chart: Chart, drawn: When, with_draw: bool) -> Chart:
    """The chart at the visit, before the test was ordered. What was diagnosed or prescribed that day may follow it."""

    def was_measured(result: Result) -> bool:
        is_held_back = result.concept == "hba1c" or not (with_draw or result.concept in _NOT_OF_BLOOD)
        return not is_held_back or (result.when < drawn and not same_draw(result.when, drawn))

    def was_known(concept: str, finding: Finding) -> bool:
        if finding.diagnosed:
            # An onset can be dated back, to before anyone knew.
            return max(finding.start.day, finding.diagnosed.day) < drawn.day
        return finding.start.day < drawn.day or concept not in _OF_THE_TEST

    return replace(
        chart,
        results={name: tuple(filter(was_measured, own)) for name, own in chart.results.items()},
        findings={name: tuple(filter(partial(was_known, name), own)) for name, own in chart.findings.items()},
        drugs=tuple(drug for drug in chart.drugs if drug.start.day < drawn.day),
        orders=tuple(order for order in chart.orders if order.assay != "hba1c"),
    )
