"""What a patient's tests of blood sugar have left open."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from glycue.fhir_mappers.chart import Chart, Result
from glycue.fhir_mappers.dates import same_draw
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import LabTest
from glycue.screening.choice_of_test import passing_distortion


@dataclass(frozen=True)
class Results:
    latest: dict[str, Result]
    """By assay, of the laboratory's diagnostic tests."""
    unsettled: list[Result]
    """In the diabetic range, with no later test that settles them; oldest first."""
    unsettled_hint: Result | None
    """The same, but from a meter or an admission."""

    @property
    def criteria_met(self) -> bool:
        return _meet_criteria(self.unsettled)


def review_results(chart: Chart, test: LabTest) -> Results:
    latest: dict[str, Result] = {}
    # Two draws of an assay are as many as any rule counts.
    unsettled: defaultdict[str, list[Result]] = defaultdict(list)
    hint = None
    for result in _telling_results(chart, test):
        assay = ASSAYS[result.concept]
        if assay.meter or result.admitted:
            hint = result if result.range is Range.DIABETIC else hint
            continue
        if assay.diagnostic:
            latest[result.concept] = result
            hint = None if hint and not same_draw(hint.when, result.when) else hint
        if result.range is Range.DIABETIC:
            earlier = [other for other in unsettled[result.concept] if not same_draw(other.when, result.when)]
            unsettled[result.concept] = [*earlier[-1:], result]
        elif unsettled:
            _settle(unsettled, result, test)
    return Results(latest, sorted(_all(unsettled), key=lambda result: result.when), hint)


def _telling_results(chart: Chart, test: LabTest) -> list[Result]:
    """Oldest first. A random glucose tells nothing unless it is high."""
    telling = [
        result
        for name, assay in ASSAYS.items()
        if name != "hba1c" or test is LabTest.HBA1C
        for result in chart.results.get(name, ())
        if result.range is Range.DIABETIC or (assay.diagnostic and _can_reassure(result, chart))
    ]
    return sorted(telling, key=lambda result: result.when.instant)


def _can_reassure(result: Result, chart: Chart) -> bool:
    return result.concept != "hba1c" or not passing_distortion(chart, result.when.day)


def _settle(unsettled: defaultdict[str, list[Result]], later: Result, test: LabTest) -> None:
    """Drop the results that this one, which is below the diabetic range, puts to rest."""
    if _meet_criteria(_all(unsettled)) and not unsettled[later.concept]:
        return
    for assay, results in unsettled.items():
        # A high HbA1c is not undone by a normal glucose: the ADA has the abnormal test repeated.
        if later.concept in {assay, test.assay} or not ASSAYS[assay].diagnostic:
            results[:] = [result for result in results if same_draw(result.when, later.when)]


def _all(unsettled: dict[str, list[Result]]) -> list[Result]:
    return [result for results in unsettled.values() for result in results]


def _meet_criteria(results: Iterable[Result]) -> bool:
    """Two abnormal diagnostic results, from one sample or two."""
    return sum(ASSAYS[result.concept].diagnostic for result in results) >= 2
