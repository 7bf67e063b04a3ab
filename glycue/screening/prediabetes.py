"""What follows a result in the prediabetic range: the diagnosis, a referral, and a word on metformin."""

from collections.abc import Iterator

from glycue.chart.dates import UNDATED, months_before, on
from glycue.chart.facts import Result
from glycue.messages import Message
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import Advice, Offer, Priority, Topic, sentence_case
from glycue.screening.case import Case
from glycue.screening.reasons import Reason
from glycue.screening.results import height, with_note

_COUNTS_FOR_MONTHS, _REFERRAL_HOLDS_MONTHS = 12, 36
# ADA, section 3.
_METFORMIN_AGES, _METFORMIN_BMI = range(25, 60), 35
_METFORMIN_RESULTS = {"hba1c": {"%": 6.0, "mmol/mol": 42}, "fasting_glucose": {"mg/dL": 110, "mmol/L": 6.1}}
_LEAST_EGFR = 45
"""Below this, the US label advises against starting metformin."""
_ACTIONS = {
    (Offer.DIAGNOSIS, Offer.REFERRAL): "add the diagnosis, and refer",
    (Offer.DIAGNOSIS,): "add the diagnosis",
    (Offer.REFERRAL,): "consider a prevention program",
    (): "record a BMI, for a referral",
}


def prediabetic_results(case: Case) -> list[Result]:
    """The latest result of each test that is in the range and of the past year, newest first."""
    if case.remission or case.unsettled or case.chart.found("presymptomatic_type_1"):
        return []
    since = months_before(case.chart.now.today, _COUNTS_FOR_MONTHS)
    return [each for each in case.above_normal if each.range is Range.PREDIABETIC and each.when.day >= since]


def follow_up(case: Case) -> tuple[Advice, list[Message]] | None:
    """The advice about a prediabetic result and its reasons, unless nothing is left to do."""
    if not (results := prediabetic_results(case)):
        return None
    latest, chart = results[0], case.chart
    finding = sentence_case(f"{latest.describe()} is in the prediabetic range")
    reasons = [Reason.PREDIABETIC_RANGE(results="; ".join(map(with_note, results)))]
    # A visit's code lapses, and so does a problem that was resolved before this result.
    diagnoses, high = chart.found("prediabetes"), case.ever_diabetic
    is_diagnosed = any(each.active or each.last_day >= latest.when.day for each in diagnoses)

    def advice(action: str, *offers: Offer) -> Advice:
        return Advice(Topic.PREDIABETES, Priority.NORMAL, finding, action, offers, max(map(height, results)), latest)

    # This may be diabetes under control, which is no prediabetes, and which the programs exclude.
    if case.may_be_controlled:
        reasons.append(Reason.MAY_BE_CONTROLLED(results="; ".join(each.describe() for each in high[-2:])))
        is_judged = any(max(each.start, each.diagnosed or UNDATED).day >= high[-1].when.day for each in diagnoses)
        return None if is_judged else (advice("review the diagnosis, given earlier results"), reasons)
    referral = _referral(case)
    if is_diagnosed and not referral:
        return None
    offers = (Offer.DIAGNOSIS,) * (not is_diagnosed)
    offers += (Offer.REFERRAL,) * bool(referral and referral.kind is Reason.MAY_BE_REFERRED)
    normal = [each for each in case.latest.values() if each.range is Range.NORMAL and each.when >= latest.when]
    reasons += [Reason.NORMAL_SINCE(result=sentence_case(each.describe())) for each in normal[-1:]]
    reasons += [Reason.ONCE_HIGHER(results=each.describe()) for each in high]
    reasons += filter(None, [referral, _metformin(case, results), Reason.TEST_YEARLY()])
    return advice(_ACTIONS[offers], *offers), reasons


def _referral(case: Case) -> Message | None:
    """That the patient may be referred, or that a BMI is needed to tell. The criteria are the CDC's."""
    rules = case.policy.rules
    since = months_before(case.chart.now.today, _REFERRAL_HOLDS_MONTHS)
    referrals = case.chart.found("prevention_referral")
    if not rules.refer or any(each.start is UNDATED or each.last_day >= since for each in referrals):
        return None
    least = rules.referral_bmi
    if case.values.get("race") == "asian":
        least = min(least, rules.referral_bmi_if_asian)
    if not (bmi := case.predictors.get("bmi")):
        return Reason.REFERRAL_NEEDS_BMI(least=least)
    return Reason.MAY_BE_REFERRED(bmi=bmi.show(), when=on(bmi.when)) if round(float(bmi.value), 1) >= least else None


def _metformin(case: Case, results: list[Result]) -> Message | None:
    last_reported = [each.value for each in case.chart.results.get("egfr", ())[-1:]]
    egfr = float(case.values.get("egfr", min([_LEAST_EGFR, *last_reported])))
    kidneys_fail = egfr < _LEAST_EGFR or case.chart.found("ckd", "ckd_stage5_or_esrd", "dialysis")
    grounds = [] if case.drugs or kidneys_fail else list(_grounds_for_metformin(case, results))
    return Reason.CONSIDER_METFORMIN(why=grounds[0]) if grounds else None


def _grounds_for_metformin(case: Case, results: list[Result]) -> Iterator[str]:
    if case.had_diabetes_in_pregnancy:
        yield "past gestational diabetes"
    if (age := case.chart.person.age) not in _METFORMIN_AGES:
        return
    if float(case.values.get("bmi", 0)) >= _METFORMIN_BMI:
        yield f"a BMI of {_METFORMIN_BMI} or more at age {age}"
    for result in results:
        if result.concept in _METFORMIN_RESULTS and result.reported >= _METFORMIN_RESULTS[result.concept][result.unit]:
            yield f"this {ASSAYS[result.concept].label} at age {age}"
