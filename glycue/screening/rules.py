"""The screening rules. The first that fits decides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from glycue.chart.dates import months_before, on, same_draw
from glycue.chart.facts import SOURCE_LABELS, Chart, Order, Result
from glycue.messages import Message
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import Advice, Assessment, Decision, LabTest, sentence_case
from glycue.screening.case import Case
from glycue.screening.choice_of_test import hba1c_cautions
from glycue.screening.policy import Policy
from glycue.screening.pregnancy import DIABETES_OF_PREGNANCY
from glycue.screening.reasons import Reason
from glycue.screening.results import meet_criteria
from glycue.screening.risk import ModelChoice, estimate_all, explain, lowered_by_red_cells


@dataclass
class Ruling:
    """What the rule that fits decides."""

    decision: Decision
    reasons: list[Message]
    advice: Advice | None = None
    choice: ModelChoice = field(default_factory=ModelChoice)
    by_model: bool = False


def not_eligible(case: Case) -> Ruling | None:
    reason = next(_exclusions(case), None)
    return Ruling(Decision.NOT_ELIGIBLE, [reason]) if reason else None


def _exclusions(case: Case) -> Iterator[Message]:
    chart, min_age = case.chart, case.policy.rules.min_age
    if chart.person.deceased:
        yield Reason.DIED()
    if chart.person.age is not None and chart.person.age < min_age:
        yield Reason.TOO_YOUNG(age=min_age)
    if diagnoses := chart.found("diabetes"):
        yield Reason.DIAGNOSED(source=diagnoses[0].source)
    if case.pregnancies.now():
        yield Reason.PREGNANT()
    if any(finding.active for finding in chart.found("hospice_or_palliative")):
        yield Reason.PALLIATIVE()
    yield from (Reason.ON_A_DIABETES_DRUG(drug=drug.name) for drug in case.drugs if case.means_diabetes(drug))


def record_retired(case: Case) -> Ruling | None:
    return Ruling(Decision.INSUFFICIENT_DATA, [Reason.RETIRED()]) if case.chart.person.is_retired else None


def result_in_diabetic_range(case: Case) -> Ruling | None:
    # "With no diagnosis" would be a false alarm for every known diabetic.
    if not case.unsettled or "conditions" in case.chart.unread:
        return None
    latest, order = case.unsettled[-1], case.open_order
    reasons = [Reason.DIABETIC_RANGE(results="; ".join(map(_with_note, case.unsettled)))]
    if criteria_met := meet_criteria(case.unsettled):
        headline = "Laboratory criteria for diabetes are met, with no diagnosis on record"
        action = "review the diagnosis"
    else:
        headline = sentence_case(f"{latest.describe()} is in the diabetic range, with no diagnosis")
        action = "a test is on order" if order else f"confirm with {case.test.with_article}"
    reasons.append(Reason.CRITERIA_MET() if criteria_met else Reason.UNSETTLED())
    if (last := case.last_result) and last.range is not Range.DIABETIC:
        last_test = case.last_test()
        reasons.append(Reason.SAME_DRAW(last_test=last_test) if same_draw(last.when, latest.when) else last_test)
    if order:
        reasons.append(_on_order(order, case.test))
    return Ruling(Decision.CONFIRM, reasons, Advice(headline, action, offers_order=not (criteria_met or order)))


def _with_note(result: Result) -> str:
    return f"{result.describe()} ({result.note})" if result.note else result.describe()


def required_data_unread(case: Case) -> Ruling | None:
    unread = case.chart.unread
    required = ("patient", "conditions", "hba1c" if case.test is LabTest.HBA1C else "glucose")
    reasons = [Reason.UNREAD(label=SOURCE_LABELS[key], why=unread[key]) for key in required if key in unread]
    if case.chart.person.age is None and "patient" not in unread:
        reasons.append(Reason.NO_AGE())
    return Ruling(Decision.INSUFFICIENT_DATA, reasons) if reasons else None


def already_ordered(case: Case) -> Ruling | None:
    return Ruling(Decision.UP_TO_DATE, [_on_order(order, case.test)]) if (order := case.open_order) else None


def _on_order(order: Order, test: LabTest) -> Message:
    return Reason.ON_ORDER(test=test.with_article, day=order.when.text)


def recently_tested(case: Case) -> Ruling | None:
    if case.hint:
        return None
    rules, last = case.policy.rules, case.last_result
    known_normal = last and last.when == case.last_tested and not any(case.signs_of_prediabetes())
    months = rules.retest_months if known_normal else rules.prediabetes_retest_months
    if case.last_tested.day < months_before(case.chart.now.today, months):
        return None
    return Ruling(Decision.UP_TO_DATE, [Reason.RECENT(last_test=case.last_test(is_recent=True), months=months)])


def due_by_guideline(case: Case) -> Ruling | None:
    if not (grounds := list(_guideline_grounds(case))):
        return None
    reasons = [reason for _, reason in grounds]
    fasting = case.latest.get("fasting_glucose")
    reasons += [Reason.WHAT_IFG_IS()] if fasting and fasting.range is Range.PREDIABETIC else []
    last = case.last_result
    reasons += [] if last and last.range is not Range.NORMAL else [case.last_test()]
    choice = case.model_choice if case.model_choice.estimate else ModelChoice()
    if choice.estimate:
        reasons += explain(choice.estimate, case.predictors)
    return Ruling(Decision.RECOMMEND, reasons, _consider(grounds[0][0], case), choice)


def _guideline_grounds(case: Case) -> Iterator[tuple[str, Message]]:
    """Each main fact from the chart, with what follows from it."""
    if hint := case.hint:
        yield hint.finding, Reason.DOUBTFUL_RESULT(finding=sentence_case(hint.finding), doubt=hint.doubt)
    if signs := list(case.signs_of_prediabetes()):
        yield signs[0], Reason.SIGNS_OF_PREDIABETES(finding=sentence_case(" and ".join(signs)))
    if case.chart.found(*DIABETES_OF_PREGNANCY, "gestational_diabetes_history"):
        yield (finding := "Diabetes in a past pregnancy is on record"), Reason.PAST_PREGNANCY(finding=finding)


def by_risk(case: Case) -> Ruling:
    choice = case.model_choice
    if not (estimate := choice.estimate):
        return Ruling(Decision.NO_MODEL, [Reason.NO_MODEL(), *choice.passed_over], choice=choice)
    reasons = [*explain(estimate, case.predictors), case.last_test()]
    if estimate.reaches_threshold:
        return Ruling(Decision.RECOMMEND, reasons, _consider(estimate.describe(), case), choice, by_model=True)
    if lowered_by_red_cells(estimate):
        reasons.append(Reason.LOWERED_BY_RED_CELLS())
    return Ruling(Decision.BELOW_THRESHOLD, [*reasons, Reason.NOT_AGAINST_SCREENING()], choice=choice, by_model=True)


def _consider(finding: str, case: Case) -> Advice:
    return Advice(sentence_case(finding), f"consider {case.test.with_article}", offers_order=True)


_NEED_NO_MODEL: tuple[Callable[[Case], Ruling | None], ...] = (
    not_eligible,
    record_retired,
    result_in_diabetic_range,
    required_data_unread,
    already_ordered,
    recently_tested,
)


def screen(charts: Iterable[Chart], policy: Policy) -> list[Assessment]:
    cases = [Case(chart, policy) for chart in charts]
    early = [(case, next((ruling for rule in _NEED_NO_MODEL if (ruling := rule(case))), None)) for case in cases]
    estimate_all([case.model_choice for case, ruling in early if not ruling], policy)
    return [_assessment(case, ruling or due_by_guideline(case) or by_risk(case)) for case, ruling in early]


def _assessment(case: Case, ruling: Ruling) -> Assessment:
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
        advice=ruling.advice,
        by_model=ruling.by_model,
        alarm=case.unsettled[-1].describe() if ruling.decision is Decision.CONFIRM else None,
        earlier_ids=chart.person.earlier_ids,
        blood_sugar={assay: chart.results.get(assay, ()) for assay in ASSAYS},
        trusted_hba1c=[] if chart.unread.keys() & {"conditions", "hba1c"} else case.trusted_hba1c,
    )


def _remarks(case: Case, ruling: Ruling) -> Iterator[Message]:
    if ruling.decision in {Decision.NOT_ELIGIBLE, Decision.INSUFFICIENT_DATA}:
        return
    if case.hba1c_misleads:
        yield Reason.HBA1C_MISLEADS(cause=case.hba1c_misleads)
    if not ruling.advice:
        yield from (Reason.UNDATED_HIGH(result=result.describe()) for result in case.undated_high[-1:])
        return
    if case.drugs:
        yield Reason.ON_A_LOWERING_DRUG(drug=case.drugs[-1].name)
    if not case.hba1c_misleads:
        yield from hba1c_cautions(case.chart, case.predictors)
    if unconfirmed := case.chart.found("diabetes_unconfirmed"):
        yield Reason.UNCONFIRMED(when=on(unconfirmed[-1].start))
    if case.chart.found("diabetes_drug_therapy_status"):
        yield Reason.DRUG_USE_CODED()
