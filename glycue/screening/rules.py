"""The screening rules. The first that fits decides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date

from glycue.fhir_mappers.chart import Chart, Order, Result, on
from glycue.fhir_mappers.dates import months_before, same_draw
from glycue.fhir_mappers.sources import SOURCES
from glycue.predictors.glycemia import Range
from glycue.screening.assessment import Advice, Assessment, Decision, Estimate, LabTest, percent, sentence_case
from glycue.screening.case import Case
from glycue.screening.choice_of_test import hba1c_cautions
from glycue.screening.drugs import means_diabetes
from glycue.screening.policy import Policy
from glycue.screening.pregnancy import DIABETES_OF_PREGNANCY
from glycue.screening.results import meet_criteria
from glycue.screening.risk import ModelChoice, estimate_all, graded, lowered_by_red_cells, main_factors

_IFG = "Impaired fasting glucose is 100-125 mg/dL (5.6-6.9 mmol/L) in a sample known to be fasting."


@dataclass
class Verdict:
    decision: Decision
    reasons: list[str]
    advice: Advice | None = None
    choice: ModelChoice = field(default_factory=ModelChoice)
    by_model: bool = False


def not_eligible(case: Case) -> Verdict | None:
    reason = next(_exclusions(case), None)
    return Verdict(Decision.NOT_ELIGIBLE, [reason]) if reason else None


def _exclusions(case: Case) -> Iterator[str]:
    chart, min_age = case.chart, case.policy.rules.min_age
    if chart.deceased:
        yield "The patient has died."
    if chart.age is not None and chart.age < min_age:
        yield f"The patient is under {min_age}."
    if diagnoses := chart.found("diabetes"):
        yield f"Diabetes is already diagnosed ({diagnoses[0].source})."
    if case.pregnancies.now():
        yield "The patient is pregnant; obstetric screening applies."
    if any(finding.active for finding in chart.found("hospice_or_palliative")):
        yield "The patient is in hospice or palliative care."
    for drug in case.drugs:
        if means_diabetes(drug, case.pregnancies):
            yield f"The patient takes {drug.name}, which nearly always means diabetes."


def result_in_diabetic_range(case: Case) -> Verdict | None:
    # "With no diagnosis" would be a false alarm for every known diabetic.
    if not case.unsettled or "conditions" in case.chart.unread:
        return None
    latest, order = case.unsettled[-1], case.open_order
    reasons = [f"Latest in the diabetic range: {'; '.join(map(_with_note, case.unsettled))}."]
    if criteria_met := meet_criteria(case.unsettled):
        headline, action = (
            "Laboratory criteria for diabetes are met, with no diagnosis on record",
            "review the diagnosis",
        )
        reasons.append("Two such results meet the laboratory criteria for diabetes, but no diagnosis was found.")
    else:
        headline = sentence_case(f"{latest.describe()} is in the diabetic range, with no diagnosis")
        action = "a test is on order" if order else f"confirm with {case.test.with_article}"
        reasons.append("No diagnosis of diabetes was found, and no later test settles it.")
    if (last := case.last_result) and last.range is not Range.DIABETIC:
        beside = " That is the same draw, so not a repeat." if same_draw(last.when, latest.when) else ""
        reasons.append(case.describe_last_test() + beside)
    if order:
        reasons.append(_describe_order(order, case.test))
    return Verdict(Decision.CONFIRM, reasons, Advice(headline, action, offers_order=not (criteria_met or order)))


def _with_note(result: Result) -> str:
    return f"{result.describe()} ({result.note})" if result.note else result.describe()


def required_data_unread(case: Case) -> Verdict | None:
    unread = case.chart.unread
    required = ("patient", "conditions", "hba1c" if case.test is LabTest.HBA1C else "glucose")
    reasons = [f"Could not read {SOURCES[key].label} in full: {unread[key]}." for key in required if key in unread]
    if case.chart.age is None and "patient" not in unread:
        reasons.append("The patient's age is unknown.")
    return Verdict(Decision.INSUFFICIENT_DATA, reasons) if reasons else None


def already_ordered(case: Case) -> Verdict | None:
    if not (order := case.open_order):
        return None
    return Verdict(Decision.UP_TO_DATE, [_describe_order(order, case.test)])


def _describe_order(order: Order, test: LabTest) -> str:
    return f"An order for {test.with_article} dated {order.when.text} is open."


def recently_tested(case: Case) -> Verdict | None:
    if case.hint:
        return None
    rules, last = case.policy.rules, case.last_result
    known_normal = last and last.when == case.last_tested and not any(case.signs_of_prediabetes())
    months = rules.retest_months if known_normal else rules.prediabetes_retest_months
    if case.last_tested.day < months_before(case.chart.now.today, months):
        return None
    return Verdict(Decision.UP_TO_DATE, [f"{case.describe_last_test()} That is within {months} months."])


def due_by_guideline(case: Case) -> Verdict | None:
    if not (grounds := list(_guideline_grounds(case))):
        return None
    reasons = [sentence_case(f"{' and '.join(facts)}: {advice}.") for facts, advice in grounds]
    fasting = case.latest.get("fasting_glucose")
    reasons += [_IFG] if fasting and fasting.range is Range.PREDIABETIC else []
    last = case.last_result
    reasons += [] if last and last.range is not Range.NORMAL else [case.describe_last_test()]
    choice = case.model_choice if case.model_choice.estimate else ModelChoice()
    if choice.estimate:
        reasons += _explain(choice.estimate, case)
    return Verdict(Decision.RECOMMEND, reasons, _consider(grounds[0][0][0], case), choice)


def _guideline_grounds(case: Case) -> Iterator[tuple[list[str], str]]:
    """Facts from the chart, and what follows from them."""
    if hint := case.hint:
        yield [hint.finding], f"{hint.doubt}, so it needs a follow-up test"
    if signs := list(case.signs_of_prediabetes()):
        yield signs, "test yearly, as the ADA advises for prediabetes"
    if case.chart.found(*DIABETES_OF_PREGNANCY, "gestational_diabetes_history"):
        yield ["diabetes in a past pregnancy is on record"], "the ADA advises a test at least every 3 years, for life"


def by_risk(case: Case) -> Verdict:
    choice = case.model_choice
    if not (estimate := choice.estimate):
        return Verdict(Decision.NO_MODEL, ["No risk model covers this patient.", *choice.passed_over], choice=choice)
    reasons = [*_explain(estimate, case), case.describe_last_test()]
    if estimate.reaches_threshold:
        return Verdict(Decision.RECOMMEND, reasons, _consider(estimate.describe(), case), choice, by_model=True)
    if lowered_by_red_cells(estimate):
        reasons.append("But for the red cell values it would reach it. They can lower HbA1c without lowering glucose.")
    reasons.append("This is not advice against routine screening.")
    return Verdict(Decision.BELOW_THRESHOLD, reasons, choice=choice, by_model=True)


def _consider(finding: str, case: Case) -> Advice:
    return Advice(sentence_case(finding), f"consider {case.test.with_article}", offers_order=True)


def _explain(estimate: Estimate, case: Case) -> list[str]:
    side = "reaches" if estimate.reaches_threshold else "is below"
    risk, threshold = percent(estimate.risk), percent(estimate.threshold)
    if risk == threshold:
        side = "just reaches" if estimate.reaches_threshold else "is just below"
    factors = main_factors(estimate, case.predictors)
    return [
        f"The risk of {estimate.model.card.predicts}, {risk}, {side} the threshold of {threshold}.",
        *graded(estimate, case.predictors),
        *([f"Raised most by {'; '.join(factors)}."] if factors else []),
    ]


_NEED_NO_MODEL: tuple[Callable[[Case], Verdict | None], ...] = (
    not_eligible,
    result_in_diabetic_range,
    required_data_unread,
    already_ordered,
    recently_tested,
)


def screen(charts: Iterable[Chart], policy: Policy) -> list[Assessment]:
    cases = [Case(chart, policy) for chart in charts]
    early = [(case, next((verdict for rule in _NEED_NO_MODEL if (verdict := rule(case))), None)) for case in cases]
    estimate_all([case.model_choice for case, verdict in early if not verdict], policy)
    return [_assessment(case, verdict or due_by_guideline(case) or by_risk(case)) for case, verdict in early]


def _assessment(case: Case, verdict: Verdict) -> Assessment:
    chart = case.chart
    return Assessment(
        patient=chart.patient_id,
        as_of=chart.now.today,
        decision=verdict.decision,
        test=case.test,
        reasons=[*verdict.reasons, *_remarks(case, verdict)],
        estimate=verdict.choice.estimate,
        predictors=case.predictors,
        missing=verdict.choice.missing,
        ignored=sorted(set(chart.ignored), key=lambda ignored: (ignored.source, ignored.why)),
        unread={key: chart.unread[key] for key in SOURCES if key in chart.unread},
        advice=verdict.advice,
        by_model=verdict.by_model,
        alarm=case.unsettled[-1].describe() if verdict.decision is Decision.CONFIRM else None,
        drug_names=tuple(drug.name for drug in case.drugs),
        last_hba1c=max((result.when.day for result in chart.results.get("hba1c", ())), default=date.min),
        trusted_hba1c=[] if chart.unread.keys() & {"conditions", "hba1c"} else case.trusted_hba1c,
    )


def _remarks(case: Case, verdict: Verdict) -> Iterator[str]:
    if verdict.decision in {Decision.NOT_ELIGIBLE, Decision.INSUFFICIENT_DATA}:
        return
    if case.hba1c_misleads:
        yield f"HbA1c misleads with {case.hba1c_misleads}, so the test is a fasting glucose."
    if not verdict.advice:
        return
    if case.drugs:
        yield f"The patient takes {case.drugs[-1].name}, which lowers glucose."
    if not case.hba1c_misleads:
        yield from hba1c_cautions(case.chart, case.predictors)
    if unconfirmed := case.chart.found("diabetes_unconfirmed"):
        yield f"Diabetes was listed as unconfirmed {on(unconfirmed[-1].start)}."
    if case.chart.found("diabetes_drug_therapy_status"):
        yield "Long-term use of a glucose-lowering drug is coded, but no diagnosis of diabetes."
