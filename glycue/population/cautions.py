"""The caution on a worklist's row, where the decision might have been another but for what was set aside."""

from collections import Counter

from glycue.chart.facts import ANYTHING
from glycue.chart.notes import SetAside
from glycue.messages import Kind
from glycue.predictors.glycemia import ASSAYS
from glycue.screening.assessment import Assessment

_LOST = {
    "conditions": "diagnoses",
    **{name: f"{assay.label} results" for name, assay in ASSAYS.items() if not assay.meter},
    "results": "results",
    ANYTHING: "entries of unknown type",
}
"""What could have been a diagnosis of diabetes or a test for it."""


class Caution(Kind):
    """Why to look at the chart before acting on a row."""

    INCOMPLETE = "The export had errors: check the chart for a diagnosis or a recent result first."
    SET_ASIDE = "Check the chart first, as these were set aside: {what}."


def caution_for(assessment: Assessment) -> str | None:
    lost = Counter(
        (_LOST[each.lost], "unrecognised code" if each.reason.kind is SetAside.UNKNOWN_CODE else each.why)
        for each in assessment.ignored
        if each.lost in _LOST
    )
    what = "; ".join(f"{label} ({why}): {count}" for (label, why), count in sorted(lost.items()))
    return str(Caution.SET_ASIDE(what=what)) if lost else None
