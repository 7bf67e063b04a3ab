"""A patient's first HbA1c that a model would have decided on, with the chart as it stood before it."""

from glycue.fhir_mappers.chart import Chart, Result
from glycue.fhir_mappers.dates import UNDATED, Now, When, first_date, same_draw
from glycue.fhir_mappers.mapper import read_chart
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Condition
from glycue.pipeline import Pipeline
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Assessment, LabTest
from glycue.screening.drugs import GLUCOSE_LOWERING
from glycue.screening.rules import screen

_NOT_OF_BLOOD = {
    name for name, known in PREDICTORS.items() if known.source in {"bodySize", "bloodPressure", "socialHistory"}
}
_OF_THE_TEST = ("hba1c_done", "unreadable_high_hba1c")


def first_test(
    record: Record, chart: Chart, pipeline: Pipeline, *, with_draw: bool
) -> tuple[Result, Assessment] | None:
    """`with_draw` leaves in the other labs of the same draw, which the hook would not have had."""
    for test in chart.results.get("hba1c", ()):
        if test.when.is_partial:
            continue
        then = read_chart(record, chart.patient_id, Now.on(test.when.day), pipeline.terminology)
        _turn_back(then, test.when, with_draw, _recorded_since(record, test.when))
        [assessment] = screen([then], pipeline.policy)
        if assessment.by_model and assessment.test is LabTest.HBA1C:
            return test, assessment
        if then.found("diabetes"):
            break
    return None


def is_undatable(chart: Chart) -> bool:
    """Whether a tested patient has something with no date that may have followed from the test."""
    starts = [each.start for each in chart.found("diabetes", "prediabetes")]
    starts += [drug.start for drug in chart.drugs if drug.classes & GLUCOSE_LOWERING]
    return bool(chart.results.get("hba1c")) and UNDATED in starts


def _recorded_since(record: Record, drawn: When) -> set[str]:
    """An onset can be dated back, to before anyone knew."""
    return {each.source for each in record.resources(Condition) if first_date(each.recorded_date).day >= drawn.day}


def _turn_back(chart: Chart, drawn: When, with_draw: bool, unrecorded: set[str]) -> None:
    """To the visit, before the test was ordered. What was diagnosed or prescribed that day may follow from it."""
    for concept, results in chart.results.items():
        if concept == "hba1c" or not (with_draw or concept in _NOT_OF_BLOOD):
            results[:] = [result for result in results if result.when < drawn and not same_draw(result.when, drawn)]
    for concept, findings in chart.findings.items():
        findings[:] = [
            finding
            for finding in findings
            if finding.start.day < drawn.day or not (concept in _OF_THE_TEST or finding.source.startswith("Condition/"))
            if finding.source not in unrecorded
        ]
    chart.drugs[:] = [drug for drug in chart.drugs if drug.start.day < drawn.day]
    chart.orders[:] = [order for order in chart.orders if order.assay != "hba1c"]
