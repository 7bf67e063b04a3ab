"""Whether a diagnosis of diabetes stands: it may be in remission, or be one stray code."""

from dataclasses import replace
from datetime import date

from glycue.chart.dates import UNDATED, months_before, shifted
from glycue.chart.drugs import GLUCOSE_LOWERING
from glycue.chart.facts import ANYTHING, Chart, Finding, Result
from glycue.predictors.glycemia import ASSAYS, Range

_STRAY_AFTER_MONTHS, _SAME_VISIT_DAYS = 36, 30
_NEEDED = ("conditions", "medicationRequests", "medicationStatements")


def without_stray_code(chart: Chart) -> Chart:
    """The chart with diabetes as unconfirmed, if it was coded once, long ago, and all else speaks against it."""
    coded = chart.found("diabetes")
    if len(coded) != 1 or not coded[0].of_one_visit:
        return chart
    day = coded[0].start.day
    if coded[0].start is UNDATED or day >= months_before(chart.now.today, _STRAY_AFTER_MONTHS):
        return chart
    normal = (each for each in chart.results.get("hba1c", ()) if each.range is Range.NORMAL)
    was_high = any(each.range is Range.DIABETIC for assay in ASSAYS for each in chart.results.get(assay, ()))
    was_treated = chart.found("diabetes_drug_therapy_status") or any(
        drug.classes & GLUCOSE_LOWERING for drug in (*chart.drugs, *chart.past_drugs)
    )
    # "Never" needs all of the record.
    doubts = {*chart.unread, *(each.lost for each in chart.ignored)} & {*_NEEDED, *ASSAYS, ANYTHING}
    if was_high or was_treated or doubts or all(each.when.day < shifted(day, -_SAME_VISIT_DAYS) for each in normal):
        return chart
    unconfirmed = (*chart.found("diabetes_unconfirmed"), *coded)
    return replace(chart, findings={**chart.findings, "diabetes": (), "diabetes_unconfirmed": unconfirmed})


def remission(chart: Chart) -> Finding | None:
    """The entry that records a remission, unless diabetes was coded again after it."""
    if not (recorded := chart.found("diabetes_remission")):
        return None
    latest, sources = max(recorded, key=lambda each: each.last_day), {each.source for each in recorded}
    others = (each for each in chart.found("diabetes") if each.source not in sources)
    return None if any(each.start.day > latest.last_day or latest.start is UNDATED for each in others) else latest


def remission_began(entry: Finding, trusted: list[Result]) -> date:
    """When it began. An entry with no end may bear the date of the diabetes, so a later low HbA1c dates it."""
    low = (each.when.day for each in trusted if each.concept == "hba1c" and each.range is not Range.DIABETIC)
    return max([entry.last_day, *(low if entry.end is UNDATED else ())])
