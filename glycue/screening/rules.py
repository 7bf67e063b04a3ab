"""The screening rules. The first that fits decides."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from glycue.chart.dates import UNDATED, months_before, same_draw
from glycue.chart.facts import Chart, Finding, Order, Result
from glycue.messages import Message
from glycue.models.model import Model
from glycue.predictors.glycemia import Range
from glycue.screening.assessment import (
    Advice,
    Assessment,
    Decision,
    LabTest,
    Offer,
    Priority,
    Topic,
    sentence_case,
)
from glycue.screening.case import Case
from glycue.screening.policy import Policy
from glycue.screening.prediabetes import follow_up
from glycue.screening.reasons import Reason
from glycue.screening.results import height, meet_criteria, with_note
from glycue.screening.risk import ModelChoice, estimate_all, explain, lowered_by_red_cells
from glycue.screening.ruling import Ruling, assessment_of
from glycue.screening.unread import deciding_sources, unread_reasons

_TOO_SOON_DAYS, _AWAITED_DAYS = 28, 14
_TEST = (Offer.TEST,)
_UNLESS_A_RESULT = {Reason.TOO_YOUNG, Reason.TOO_SOON}


class Ground(NamedTuple):
    """One reason why a test is due, apart from the risk."""

    finding: str
    """For a card's summary, so with no text from the record."""
    reason: Message
    priority: Priority = Priority.NORMAL
    result: Result | None = None


def not_eligible(case: Case) -> Ruling | None:
    reason = next(_exclusions(case), None)
    return Ruling(Decision.NOT_ELIGIBLE, [reason]) if reason else None


def _exclusions(case: Case) -> Iterator[Message]:
    chart, min_age = case.chart, case.policy.rules.min_age
    if chart.person.deceased:
        yield Reason.DIED()
    if chart.person.age is not None and chart.person.age < min_age and not case.has_open_result:
        yield Reason.TOO_YOUNG(age=min_age)
    if (diagnoses := chart.found("diabetes")) and not case.remission:
        yield Reason.DIAGNOSED(when=_dated(diagnoses[0]))
    if case.pregnancies.now():
        yield Reason.PREGNANT()
    ends = {"hospice_or_palliative": Reason.PALLIATIVE, "advanced_illness": Reason.ADVANCED_ILLNESS}
    for concept, reason in (ends | {"excluded": Reason.EXCLUDED}).items():
        yield from (reason(when=_dated(finding)) for finding in chart.found(concept) if finding.active)
    yield from (Reason.ON_A_DIABETES_DRUG(drug=drug.name) for drug in case.drugs if case.means_diabetes(drug))
    birth = case.pregnancies.delivery_after_diabetes()
    if birth and chart.days_since(birth) < _TOO_SOON_DAYS and not case.has_open_result:
        yield Reason.TOO_SOON()


def _dated(finding: Finding) -> str:
    return "undated" if finding.start is UNDATED else f"dated {finding.start.text}"


def record_retired(case: Case) -> Ruling | None:
    return Ruling(Decision.INSUFFICIENT_DATA, [Reason.RETIRED()]) if case.chart.person.is_retired else None


def result_in_diabetic_range(case: Case) -> Ruling | None:
    # "With no diagnosis" would be a false alarm for every known diabetic.
    if not case.unsettled or "conditions" in case.chart.unread:
        return None
    latest, order, criteria_met = case.unsettled[-1], case.open_order, meet_criteria(case.unsettled)
    reasons = [Reason.DIABETIC_RANGE(results="; ".join(map(with_note, case.unsettled)))]
    last, status = case.last_result, "after remission" if case.remission else "with no diagnosis"
    if case.disagreeing:
        reasons.append(Reason.DISAGREES(result=sentence_case(case.disagreeing.describe())))
    elif case.remission:
        reasons.append(Reason.AFTER_REMISSION())
    else:
        reasons.append(Reason.CRITERIA_MET() if criteria_met else Reason.UNSETTLED())
    if last and last.range is not Range.DIABETIC and not case.disagreeing:
        last_test = case.last_test()
        reasons.append(Reason.SAME_DRAW(last_test=last_test) if same_draw(last.when, latest.when) else last_test)
    if order:
        reasons.append(_on_order(order, case.test))
    topic, weight = Topic.DIAGNOSE if criteria_met else Topic.CONFIRM, max(map(height, case.unsettled))
    offers: tuple[Offer, ...]
    if criteria_met:
        finding = f"Laboratory criteria for diabetes are met, {status}"
        # A provisional entry on the problem list is the draft, waiting to be completed.
        is_drafted = any(each.active and not each.of_one_visit for each in case.chart.found("diabetes_unconfirmed"))
        action, offers = ("complete the diagnosis", ()) if is_drafted else ("review the diagnosis", (Offer.DIAGNOSIS,))
    else:
        finding = sentence_case(f"{latest.describe()} is in the diabetic range, {status}")
        action, offers = ("a test is on order", ()) if order else (f"confirm with {case.test.with_article}", _TEST)
    advice = Advice(topic, Priority.HIGH, finding, action, offers, weight, latest, is_on_order=bool(order))
    return Ruling(Decision.CONFIRM, reasons, _as_urgent(advice, case))


def _as_urgent(advice: Advice, case: Case) -> Advice:
    """The advice as it is, or for a very high result a plain request for review."""
    if not (urgent := case.urgent):
        return advice
    shown = " and ".join(result.describe() for result in urgent[-2:])
    status = "after remission" if case.remission else "with no diagnosis of diabetes"
    just_done = case.chart.days_since(case.last_tested.day) <= case.policy.rules.urgent_days
    return replace(
        advice,
        priority=Priority.URGENT,
        finding=sentence_case(f"{shown}, {status}"),
        action="please review",
        offers=() if advice.offers_order and just_done else advice.offers,
        weight=max(map(height, urgent)),
        result=urgent[-1],
    )


def required_data_unread(case: Case) -> Ruling | None:
    unread = case.chart.unread
    required = ("patient", "conditions", "hba1c" if case.test is LabTest.HBA1C else "glucose")
    reasons = unread_reasons(unread, required)
    if case.chart.person.age is None and "patient" not in unread:
        reasons.append(Reason.NO_AGE())
    return Ruling(Decision.INSUFFICIENT_DATA, reasons) if reasons else None


def already_ordered(case: Case) -> Ruling | None:
    if case.urgent or not (order := case.open_order):
        return None
    # An order from well before a high result was no answer to it.
    grounds = (ground.result for ground in _grounds(case) if ground.priority is Priority.HIGH)
    if any(result and (result.when.day - order.when.day).days > _AWAITED_DAYS for result in grounds):
        return None
    return Ruling(Decision.UP_TO_DATE, [_on_order(order, case.test)])


def _on_order(order: Order, test: LabTest) -> Message:
    return Reason.ON_ORDER(test=test.with_article, day=order.when.text)


def recently_tested(case: Case) -> Ruling | None:
    if case.hint or case.raised or case.groups_due:
        return None
    rules, last = case.policy.rules, case.last_result
    known_normal = last and last.when == case.last_tested and not any(case.signs_of_prediabetes())
    known_normal = known_normal and not case.may_be_controlled
    months = rules.retest_months if known_normal else rules.prediabetes_retest_months
    months = min([months, *(each.group.months for each in case.groups)])
    if case.last_tested.day < months_before(case.chart.now.today, months):
        return None
    return Ruling(Decision.UP_TO_DATE, [Reason.RECENT(last_test=case.last_test(is_recent=True), months=months)])


def result_in_prediabetic_range(case: Case) -> Ruling | None:
    # While a test is due or newly ordered it comes first, since it may show diabetes.
    if not (case.above_normal and (settled := recently_tested(case) or _long_on_order(case))):
        return None
    return _with_follow_up(settled, case)


def _long_on_order(case: Case) -> Ruling | None:
    order = case.open_order
    return already_ordered(case) if order and case.chart.days_since(order.when.day) > _AWAITED_DAYS else None


def _with_follow_up(ruling: Ruling, case: Case) -> Ruling | None:
    """The ruling with advice about a prediabetic result, if there is any to give."""
    if case.hint or case.raised or not (found := follow_up(case)):
        return None
    advice, reasons = found
    return replace(ruling, reasons=[*ruling.reasons, *reasons], advice=advice)


def due_by_rule(case: Case) -> Ruling | None:
    if not (grounds := sorted(_grounds(case), key=lambda ground: ground.priority.rank)):
        return None
    first, reasons = grounds[0], [ground.reason for ground in grounds]
    fasting = case.latest.get("fasting_glucose")
    reasons += [Reason.WHAT_IFG_IS()] if fasting and fasting.range is Range.PREDIABETIC else []
    last = case.last_result
    reasons += [] if last and last.range is not Range.NORMAL else [case.last_test()]
    choice = case.model_choice if case.model_choice.estimate else ModelChoice()
    if choice.estimate:
        reasons += explain(choice.estimate, case.predictors, with_figures=case.shows_risk)
    # With neither a result nor a risk to go by, a rule ranks above most risks.
    weight = height(first.result) if first.result else choice.estimate.risk if choice.estimate else 0.75
    advice = _consider(first.finding, first.priority, weight, case, first.result)
    if order := case.open_order:
        reasons.insert(1, _on_order(order, case.test))
        advice = replace(advice, action="a test is on order", offers=(), is_on_order=True)
    return Ruling(Decision.RECOMMEND, reasons, _as_urgent(advice, case), choice)


def _grounds(case: Case) -> Iterator[Ground]:
    if hint := case.hint:
        reason = Reason.DOUBTFUL_RESULT(finding=sentence_case(hint.finding), doubt=hint.doubt)
        yield Ground(hint.finding, reason, case.priority_of(hint), hint.result)
    if raised := case.raised:
        finding = f"{raised.describe()} was raised"
        yield Ground(finding, Reason.RAISED_GLUCOSE(finding=sentence_case(finding)), Priority.HIGH, raised)
    if signs := list(case.signs_of_prediabetes()):
        reason = Reason.SIGNS_OF_PREDIABETES(finding=sentence_case(" and ".join(signs)))
        yield Ground(signs[0], reason, result=max(case.above_normal, key=height, default=None))
    for group, _ in sorted(case.groups_due, key=lambda each: each.group.test is not case.test):
        kind = Reason.SPECIAL_GROUP if group.until_days is None else Reason.SPECIAL_GROUP_ONCE
        yield Ground(
            f"due for diabetes screening ({group.label})",
            kind(label=sentence_case(group.label), months=group.months, source=group.source),
        )
    if case.had_diabetes_in_pregnancy and case.test is not LabTest.OGTT:
        finding = "Diabetes in a past pregnancy is on record"
        yield Ground(finding, Reason.PAST_PREGNANCY(finding=finding))
    if case.drugs:
        yield Ground(
            "taking a glucose-lowering drug, with no recent test", Reason.UNTESTED_ON_DRUG(drug=case.drugs[-1].name)
        )


def by_risk(case: Case) -> Ruling:
    choice = case.model_choice
    if not (estimate := choice.estimate):
        return Ruling(Decision.NO_MODEL, [Reason.NO_MODEL(), *choice.passed_over], choice=choice)
    reasons = [*explain(estimate, case.predictors, with_figures=case.shows_risk), case.last_test()]
    if estimate.reaches_threshold:
        finding = estimate.describe() if case.shows_risk else "raised risk of undiagnosed prediabetes or diabetes"
        advice = _consider(finding, Priority.NORMAL, estimate.risk, case)
        return Ruling(Decision.RECOMMEND, reasons, advice, choice, by_model=True)
    if lowered_by_red_cells(estimate):
        reasons.append(Reason.LOWERED_BY_RED_CELLS())
    return Ruling(Decision.BELOW_THRESHOLD, reasons, choice=choice, by_model=True)


def _with_likely_diabetes(ruling: Ruling, case: Case) -> Ruling:
    """The ruling at high priority if diabetes is likely, unless a result has put it there already."""
    likely, advice = case.diabetes_choice.estimate, ruling.advice
    if not (likely and likely.reaches_threshold) or (advice and advice.priority.rank <= Priority.HIGH.rank):
        return ruling
    finding = likely.describe() if case.shows_risk else "high risk of undiagnosed diabetes"
    reason = Reason.LIKELY_DIABETES(finding=sentence_case(finding))
    advice = replace(_consider(finding, Priority.HIGH, likely.risk, case), estimate=likely)
    return replace(ruling, decision=Decision.RECOMMEND, reasons=[reason, *ruling.reasons], advice=advice)


def _with_guideline(ruling: Ruling, case: Case, guideline: Model) -> Ruling:
    """The ruling for one whom no rule or risk makes due, but the site's general guideline does."""
    reason = Reason.BY_GUIDELINE(guideline=guideline.card.name)
    reasons = ruling.reasons if (estimate := ruling.choice.estimate) else [*ruling.reasons, case.last_test()]
    advice = _consider("due for routine diabetes screening", Priority.LOW, estimate.risk if estimate else 0, case)
    return Ruling(Decision.RECOMMEND, [reason, *reasons], advice, ruling.choice)


def _undecided(ruling: Ruling, case: Case) -> Ruling | None:
    """The ruling in place of one that gives no card, if what could not be read might have given one."""
    is_closed = any(each.kind not in _UNLESS_A_RESULT for each in _exclusions(case))
    if is_closed or ruling.decision is Decision.INSUFFICIENT_DATA:
        return None
    deciding = deciding_sources(case, ruling.decision, ruling.advice)
    return Ruling(Decision.INSUFFICIENT_DATA, unread_reasons(case.chart.unread, deciding)) if deciding else None


def _consider(finding: str, priority: Priority, weight: float, case: Case, result: Result | None = None) -> Advice:
    action = f"consider {case.test.with_article}"
    return Advice(Topic.SCREEN, priority, sentence_case(finding), action, _TEST, weight, result)


_NEED_NO_MODEL: tuple[Callable[[Case], Ruling | None], ...] = (
    not_eligible,
    record_retired,
    result_in_diabetic_range,
    required_data_unread,
    result_in_prediabetic_range,
    already_ordered,
    recently_tested,
)


def screen(charts: Iterable[Chart], policy: Policy) -> list[Assessment]:
    """An assessment of each chart. Each model scores all its patients at once."""
    cases = [Case(chart, policy) for chart in charts]
    rulings = {
        case: ruling for case in cases if (ruling := next(filter(None, (rule(case) for rule in _NEED_NO_MODEL)), None))
    }
    if due := [case for case in cases if case not in rulings]:
        estimate_all([choice for case in due for choice in (case.model_choice, case.diabetes_choice)], policy)
        rulings |= {case: _with_likely_diabetes(due_by_rule(case) or by_risk(case), case) for case in due}
    if (guideline := policy.guideline) and (left := [case for case in due if not rulings[case].advice]):
        is_due = policy.due_by_guideline([case.values for case in left])
        rulings |= {case: _with_guideline(rulings[case], case, guideline) for case in compress(left, is_due)}
    rulings |= {case: ruling for case in cases if case.chart.unread and (ruling := _undecided(rulings[case], case))}
    modelled = {case for case in due if rulings[case].decision is not Decision.INSUFFICIENT_DATA}
    assessments = [assessment_of(case, rulings[case], is_modelled=case in modelled) for case in cases]
    for case, each in zip(cases, assessments, strict=True):
        is_hidden = each.prediabetic and each.decision is Decision.RECOMMEND
        if is_hidden and (ruling := _with_follow_up(Ruling(each.decision, []), case)):
            each.if_held_back = assessment_of(case, ruling, is_modelled=False)
    return assessments
