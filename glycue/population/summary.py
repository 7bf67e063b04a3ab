"""The summary of a run: the sentences for the console, and the page for a committee."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from glycue.chart.dates import Now
from glycue.mapping.evidence import FEWEST_PATIENTS
from glycue.mapping.proposal import Proposal
from glycue.mapping.settings_file import patients_in_words, values_in_words
from glycue.pages import render, rounding
from glycue.population.assessing import (
    RISK_BANDS,
    RunTally,
    Task,
    in_words,
)
from glycue.population.card_rates import CardRates
from glycue.population.worklist import Worklist
from glycue.population.worklist_files import MOST_IN_WORKBOOK
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Decision, Priority
from glycue.screening.coverage import blindness, coverage, nothing_is_recent

_MOST_CODES = 30
_STAGES = {
    "Everyone": (),
    "Eligible": (Decision.NOT_ELIGIBLE,),
    "With the data needed": (Decision.INSUFFICIENT_DATA,),
    "Not tested lately, nor on order": (Decision.UP_TO_DATE,),
    "Covered by a rule or a model": (Decision.NO_MODEL,),
    "Due for a test or a review": (Decision.BELOW_THRESHOLD,),
}
"""Each with the decisions that fall away before it."""


def findings_of(tally: RunTally, listed: Worklist, capacity: int | None, now: Now) -> Iterator[str]:
    count = len(listed.table)
    yield f"Patients: {tally.decisions.total():,}. Due: {listed.due:,}. On the worklist: {count:,}."
    if listed.cut:
        cut = " and ".join(f"{people:,} at {priority} priority" for priority, people in listed.cut.items())
        yield f"The capacity leaves out {cut}. Raise --capacity to list them."
    if capacity:
        yield _on_capacity(listed, capacity)
    if count > MOST_IN_WORKBOOK:
        yield f"worklist.xlsx has the first {MOST_IN_WORKBOOK:,}, and worklist.csv has them all."
    if nothing_is_recent(found := coverage(tally.kinds_found)) and now.is_live:
        yield "Hardly anyone has a recent result as of today. If these records are older, give their day with --as-of."
    yield from filter(None, [blindness(found)])
    for predicts, (people, cases) in listed.expected.items():
        yield f"Expected to have {predicts}: about {cases:,.0f} of the {people:,} listed with a risk."
    counted = {
        **{f"Listed at {priority} priority": people for priority, people in listed.priorities.items()},
        "Due for a result in the diabetic range with no diagnosis": tally.decisions[Decision.CONFIRM],
        "With prediabetes or diabetes by their results, and something to do (see follow-up.csv)": len(listed.follow_up),
        "Listed for a result or a diagnosis, with no risk to add up": listed.table["risk"].null_count,
        "Not decided, for want of readable data (see assessments.parquet)": tally.decisions[Decision.INSUFFICIENT_DATA],
        "Left out, as their card was answered at a visit": listed.answered,
        "Listed with a caution, as a diagnosis or a result was set aside": count - listed.table["caution"].null_count,
        "Listed with no record number (see --record-number)": listed.table["record_number"].null_count,
    }
    yield from in_words(counted)


def _on_capacity(listed: Worklist, capacity: int) -> str:
    today, fit = listed.workload.at(), listed.workload.fit(capacity)
    if not fit:
        return (
            f"No threshold fits a capacity of {capacity:,}, since {today.by_rule:,} are due by rule. "
            "Work down the worklist, and run this again."
        )
    setting = f"set {' and '.join(fit.settings)}, which gives {fit.tests.total:,} tests"
    if today.total > capacity:
        return f"To fit a capacity of {capacity:,}, {setting}."
    fits = f"Today's settings fit a capacity of {capacity:,}."
    return f"{fits} To fill it, {setting}." if fit.tests.total > today.total else fits


def what_was_seen(tally: RunTally, proposals: Sequence[Proposal]) -> Iterator[str]:
    if found := coverage(tally.kinds_found):
        yield f"Living adults with {'; '.join(f'{each.kind.label}: {each.share:.0%}' for each in found)}."
    yield from in_words({"Local codes that could matter, and are not mapped (run glycue map)": len(proposals)})


def _code_row(proposal: Proposal) -> dict[str, str]:
    """A proposal for the summary, which is passed around, and so holds nothing that only a few patients have."""
    code, is_common = proposal.code, proposal.code.patients >= FEWEST_PATIENTS
    is_text = " " in code.code and not is_common
    return {
        "name": code.common_name,
        "code": f"{code.use} {code.system}|{'' if is_text else code.code}".removesuffix("|"),
        "patients": patients_in_words(proposal) if code.patients else "",
        "values": values_in_words(proposal) if is_common else "",
        "concept": proposal.concept or "",
        "doubts": "; ".join(doubt.without_record_text() for doubt in proposal.doubts),
    }


def _ranks_to_call(listed: Worklist) -> Iterator[tuple[Priority, int, int]]:
    """Each priority at the top of the worklist, with its first and last rank."""
    last = 0
    for priority, count in listed.to_call.items():
        yield priority, last + 1, (last := last + count)


def summary_page(
    said: Sequence[str],
    tally: RunTally,
    proposals: Sequence[Proposal],
    listed: Worklist,
    cards: CardRates,
    task: Task,
    capacity: int | None,
) -> bytes:
    policy, today = task.pipeline.policy, listed.workload.at()
    fit = listed.workload.fit(capacity) if capacity else None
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
        server_messages=Counter(severity for severity, _ in tally.server_messages.elements()),
        coverage=(seen := coverage(tally.kinds_found)),
        blindness=blindness(seen),
        codes=list(map(_code_row, proposals[:_MOST_CODES])),
        all_codes=len(proposals),
        fewest_patients=FEWEST_PATIENTS,
        funnel=funnel | {"On the worklist": len(listed.table)},
        risks={predicts: dict(_bands(tally, predicts)) for predicts in outcomes},
        missing={PREDICTORS[name].label: count for name, count in tally.missing.most_common()},
        thresholds={own.id: policy.thresholds.get(own.id, own.threshold) for own in policy.models_in_use},
        to_call=list(_ranks_to_call(listed)),
        listed=listed,
        cards=cards,
        cards_from=task.pipeline.settings.cards_from,
        rounding=rounding,
        today=today,
        by_threshold=listed.workload.by_threshold(),
        capacity=capacity,
        on_capacity=capacity and _on_capacity(listed, capacity),
        fit=fit if fit and fit.tests.total != today.total else None,
        guideline=policy.guideline,
        day=task.now.today,
        version=version("glycue"),
    )


def _bands(tally: RunTally, predicts: str) -> Iterator[tuple[str, int]]:
    for band in range(1 + max(band for outcome, band in tally.risks if outcome == predicts)):
        yield f"{100 * band // RISK_BANDS} to {100 * (band + 1) // RISK_BANDS}%", tally.risks[predicts, band]
