"""What a run found, in sentences and as a page."""

from collections.abc import Iterator, Sequence
from datetime import date
from importlib.metadata import version

from glycue.pages import render
from glycue.pipeline import Pipeline
from glycue.population.files import Export
from glycue.population.tally import RISK_BANDS, Tally, in_words
from glycue.population.worklist import Worklist
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Decision

INCOMPLETE = "The export had errors: check the chart for a diagnosis or a recent result first."
_STAGES = {
    "In the export": (),
    "Eligible": (Decision.NOT_ELIGIBLE,),
    "With the data needed": (Decision.INSUFFICIENT_DATA,),
    "Not tested lately, nor on order": (Decision.UP_TO_DATE,),
    "Covered by a rule or a model": (Decision.NO_MODEL,),
    "Due for a test or a review": (Decision.BELOW_THRESHOLD,),
}
"""Each with the decisions that fall away before it."""


def findings(tally: Tally, listed: Worklist) -> Iterator[str]:
    count = len(listed.table)
    yield f"Patients: {tally.decisions.total():,}. Due: {listed.due:,}. On the worklist: {count:,}."
    for predicts, (people, cases) in listed.expected.items():
        yield f"Expected to have {predicts}: about {cases:,.0f} of the {people:,} listed with a risk."
    counted = {
        "Due for a result in the diabetic range with no diagnosis, and put first": tally.decisions[Decision.CONFIRM],
        "Listed for a result or a diagnosis, with no risk to add up": listed.table["risk"].null_count,
        "Not decided, for want of readable data (see assessments.parquet)": tally.decisions[Decision.INSUFFICIENT_DATA],
        "Left out, as their card was answered at a visit": listed.answered,
        "Listed with no record number (see --record-number)": listed.table["record_number"].null_count,
    }
    yield from in_words(counted)


def page(said: Sequence[str], tally: Tally, listed: Worklist, export: Export, pipeline: Pipeline, day: date) -> bytes:
    funnel, left = {}, tally.decisions.total()
    for stage, decisions in _STAGES.items():
        funnel[stage] = left = left - sum(tally.decisions[decision] for decision in decisions)
    outcomes = sorted({predicts for predicts, _ in tally.risks})
    return render(
        __package__,
        "summary.html",
        {},
        findings=said,
        tally=tally,
        funnel=funnel | {"On the worklist": len(listed.table)},
        risks={predicts: dict(_bands(tally, predicts)) for predicts in outcomes},
        missing={PREDICTORS[name].label: count for name, count in tally.missing.most_common()},
        skipped=list(map(export.name, tally.skipped)),
        thresholds={own.id: pipeline.policy.thresholds.get(own.id, own.threshold) for own in pipeline.policy.models},
        day=day,
        version=version("glycue"),
    )


def _bands(tally: Tally, predicts: str) -> Iterator[tuple[str, int]]:
    for band in range(1 + max(band for outcome, band in tally.risks if outcome == predicts)):
        yield f"{100 * band // RISK_BANDS} to {100 * (band + 1) // RISK_BANDS}%", tally.risks[predicts, band]
