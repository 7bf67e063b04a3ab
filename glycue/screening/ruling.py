"""What a rule decides, and the assessment that is made of that."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from glycue.chart.dates import UNDATED, on
from glycue.chart.facts import SOURCE_LABELS
from glycue.messages import Message
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import (
    Advice,
    Assessment,
    Decision,
    LabTest,
    OnRecord,
    Topic,
)
from glycue.screening.case import Case
from glycue.screening.choice_of_test import hba1c_cautions
from glycue.screening.prediabetes import prediabetic_results
from glycue.screening.reasons import Doubt, Reason
from glycue.screening.risk import ModelChoice

_CLOSED = {Decision.NOT_ELIGIBLE, Decision.INSUFFICIENT_DATA}


@dataclass
class Ruling:
    """What the rule that fits decides."""

    decision: Decision
    reasons: list[Message]
    advice: Advice | None = None
    choice: ModelChoice = field(default_factory=ModelChoice)
    by_model: bool = False


def assessment_of(case: Case, ruling: Ruling, *, is_modelled: bool) -> Assessment:
    chart = case.chart
    ignored = {(each.source, each.why, each.lost or ""): each for each in case.ignored}
    return Assessment(
        patient=chart.patient_id,
        as_of=chart.now.today,
        decision=ruling.decision,
        test=case.test,
        grounds=[*ruling.reasons, *_remarks(case, ruling)],
        estimate=ruling.choice.estimate,
        predictors=case.predictors,
        missing=ruling.choice.missing,
        ignored=[ignored[key] for key in sorted(ignored)],
        unread={key: chart.unread[key] for key in SOURCE_LABELS if key in chart.unread},
        skipped=chart.skipped,
        advice=ruling.advice,
        by_model=ruling.by_model,
        diabetes_estimate=case.diabetes_choice.estimate if is_modelled else None,
        shows_risk=case.shows_risk,
        earlier_ids=chart.person.earlier_ids,
        blood_sugar={assay: chart.results.get(assay, ()) for assay in ASSAYS},
        trusted_hba1c=[] if chart.unread.keys() & {"conditions", "hba1c"} else case.trusted_hba1c,
        withdrawn_hba1c=tuple(each.start for each in chart.found("withdrawn_hba1c")),
        prediabetic=next(iter(prediabetic_results(case)), None) if ruling.decision not in _CLOSED else None,
        on_record=_on_record(case),
    )


def _on_record(case: Case) -> OnRecord:
    chart, tests = case.chart, [each for each in case.trusted if ASSAYS[each.concept].diagnostic]
    diagnoses, referrals = chart.found("prediabetes", "diabetes"), chart.found("prevention_referral")
    return OnRecord(
        chart.orders[-1].when if chart.orders else None,
        # An onset is often dated back to the result.
        max((max(each.start, each.diagnosed or UNDATED) for each in diagnoses), default=None),
        referrals[-1].start if referrals else None,
        tests[-1].when if tests else None,
        max((each.when for each in tests if each.range in {Range.PREDIABETIC, Range.DIABETIC}), default=None),
    )


def _remarks(case: Case, ruling: Ruling) -> Iterator[Message]:
    """What a clinician should know beside the decision, whichever rule made it."""
    if ruling.decision in _CLOSED:
        return
    if ruling.decision is Decision.BELOW_THRESHOLD:
        yield Reason.NOT_AGAINST_SCREENING()
    doubt = case.hint.doubt if case.hint and ruling.decision is Decision.RECOMMEND else None
    is_said = doubt == Doubt.MISLEADS(cause=case.hba1c_misleads)
    if case.hba1c_misleads and case.test is LabTest.FASTING_GLUCOSE and not is_said:
        yield Reason.HBA1C_MISLEADS(cause=case.hba1c_misleads)
    if not ruling.advice or ruling.decision is Decision.UP_TO_DATE:
        yield from (Reason.UNDATED_HIGH(result=result.describe()) for result in case.undated_high[-1:])
    if not ruling.advice:
        return
    if steroid := case.steroid_behind([*case.unsettled, *filter(None, [ruling.advice.result])]):
        yield (Reason.ON_A_STEROID if steroid in case.chart.drugs else Reason.THEN_ON_A_STEROID)(
            drug=steroid.name._replace(stand_in="a steroid")
        )
    if case.drugs and ruling.advice.topic is not Topic.SCREEN:
        yield Reason.ON_A_LOWERING_DRUG(drug=case.drugs[-1].name)
    if case.test is LabTest.HBA1C:
        yield from hba1c_cautions(case.chart, case.predictors)
    if unconfirmed := case.chart.found("diabetes_unconfirmed"):
        latest = unconfirmed[-1]
        yield (Reason.CODED_ONCE if latest.of_one_visit else Reason.UNCONFIRMED)(when=on(latest.start))
    if case.chart.found("diabetes_drug_therapy_status"):
        yield Reason.DRUG_USE_CODED()
