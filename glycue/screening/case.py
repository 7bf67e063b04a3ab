"""One patient as the rules see them."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property

from glycue.chart.dates import UNDATED, When, is_later, months_before, on, same_draw, shifted
from glycue.chart.drugs import GLUCOSE_LOWERING, ONLY_FOR_DIABETES
from glycue.chart.facts import Chart, Drug, Order, Result
from glycue.chart.fasting import with_presumed_fasting
from glycue.chart.predictors import ChartPredictors
from glycue.messages import Message
from glycue.predictors.catalogue import Value
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import LabTest, Priority
from glycue.screening.choice_of_test import Microcytosis, hba1c_distortions
from glycue.screening.diagnosis import remission, remission_began, without_stray_code
from glycue.screening.earlier_results import earlier_results
from glycue.screening.groups import Membership, memberships
from glycue.screening.policy import Policy
from glycue.screening.pregnancy import DIABETES_OF_PREGNANCY, Pregnancies
from glycue.screening.reasons import Doubt, Reason
from glycue.screening.results import Hint, awaiting, height, meet_criteria, sort_results, unsettled_results
from glycue.screening.risk import ModelChoice, choose_diabetes_model, choose_model

_CHILD_UNDER, _TESTED_WITHIN_MONTHS, _RAISED_FOR_MONTHS, _COURSE_DAYS = 18, 3, 60, 21
_RANDOM = ("glucose", "glucose_after_load")


class Case:
    """A chart, with what the rules work out from it under one policy."""

    def __init__(self, chart: Chart, policy: Policy) -> None:
        self.policy, chart = policy, without_stray_code(chart)
        self.remission = remission(chart)
        self.pregnancies = Pregnancies(chart)
        distortions = hba1c_distortions(chart, self.pregnancies)
        self.hba1c_misleads = distortions.on(chart.now.today) or distortions.on(chart.now.last_day)
        is_microcytic = Microcytosis(chart).was_ever_found
        if self.hba1c_misleads or is_microcytic:
            chart = with_presumed_fasting(chart)
        self.chart = chart
        derived = ChartPredictors(chart, policy.look_backs)
        self.ignored = (*chart.ignored, *derived.ignored)
        # Insulin in hospital is left out: it treats high potassium and stress, and stops at discharge.
        lowering = (drug for drug in chart.drugs if drug.classes & GLUCOSE_LOWERING)
        self.drugs = [drug for drug in lowering if not (drug.inpatient and "insulin" in drug.classes)]
        trusted, self._hints = sort_results(chart, self.pregnancies, distortions)
        if self.remission:
            # What was high before it is the diabetes that remitted.
            began = remission_began(self.remission, trusted)
            trusted = [each for each in trusted if each.range is not Range.DIABETIC or each.when.day > began]
            self._hints = [hint for hint in self._hints if hint.when.day > began]
        self.trusted = trusted
        self.trusted_hba1c = [result for result in trusted if result.concept == "hba1c"]
        earlier = earlier_results(chart, self.trusted_hba1c, self.pregnancies, policy.look_backs)
        self.predictors = {
            each.name: each for each in (*derived.known.values(), *earlier) if each.name not in policy.unused
        }
        self.latest = {result.concept: result for result in trusted if ASSAYS[result.concept].diagnostic}
        self.groups = memberships(chart, self.pregnancies, policy.groups)
        self.unsettled = unsettled_results(trusted, self._routine_test, self._is_acute, treated=bool(self.drugs))
        self.undated_high = [each for each in trusted if each.when is UNDATED and each.range is Range.DIABETIC]
        if is_microcytic and not (self.hba1c_misleads or self.unsettled):
            self.hba1c_misleads = Microcytosis(chart).calls_for_fasting_glucose(policy.rules)
        self.disagreeing = self._disagreeing()
        self.test = self._test()
        self.last_result = self.latest.get(self.test.assay)

    @property
    def _usual_test(self) -> LabTest:
        return LabTest.FASTING_GLUCOSE if self.hba1c_misleads else LabTest.HBA1C

    @property
    def _routine_test(self) -> LabTest:
        own = {each.group.test for each in self.groups}
        return next((test for test in (LabTest.OGTT, LabTest.FASTING_GLUCOSE) if test in own), self._usual_test)

    def _test(self) -> LabTest:
        """The test to offer: the one to repeat, a special group's own, or the usual."""
        if not self.unsettled:
            return self._routine_test
        if self.unsettled[-1].concept == "two_hour_glucose" and (
            self.disagreeing or self._routine_test is LabTest.OGTT
        ):
            return LabTest.OGTT
        return LabTest.FASTING_GLUCOSE if self.disagreeing else self._usual_test

    def _disagreeing(self) -> Result | None:
        """The usual test, if it was below the diabetic range with or after an unsettled glucose."""
        high = [each for each in self.unsettled if each.concept not in ("hba1c", self._usual_test.assay)]
        usual = self.latest.get(self._usual_test.assay)
        disagrees = high and usual and usual.range is not Range.DIABETIC and not is_later(high[-1].when, usual.when)
        return usual if disagrees else None

    @property
    def shows_risk(self) -> bool:
        return not self.hba1c_misleads

    @cached_property
    def values(self) -> dict[str, Value]:
        return {name: known.value for name, known in self.predictors.items()}

    @cached_property
    def diabetes_choice(self) -> ModelChoice:
        return choose_diabetes_model(self.model_choice, self.predictors, self.policy)

    @cached_property
    def groups_due(self) -> list[Membership]:
        return [each for each in self.groups if self.last_tested.day < each.earliest_test]

    @cached_property
    def raised(self) -> Result | None:
        """The latest raised glucose from outside a stay or a pregnancy, unless a test came after it or just before."""
        random = (each for assay in _RANDOM for each in self.chart.results.get(assay, ()))
        cut_off, remitted = self.policy.rules.raised_glucose, self.remission.last_day if self.remission else date.min
        after = max(remitted, months_before(self.chart.now.today, _RAISED_FOR_MONTHS))
        high = [each for each in random if each.value >= cut_off and each.when.day > after and not each.admitted]
        if not (
            own := [each for each in high if each.comparator[:1] != "<" and not self.pregnancies.on(each.when.day)]
        ):
            return None
        latest, tested = (
            max(own, key=Result.place),
            max([self.last_tested, *(each.when for each in self.latest.values())]),
        )
        return latest if tested.day < months_before(latest.when.day, _TESTED_WITHIN_MONTHS) else None

    def is_very_high(self, result: Result) -> bool:
        rules = self.policy.rules
        return result.value >= (rules.urgent_hba1c if result.concept == "hba1c" else rules.urgent_glucose)

    def _is_recent(self, when: When) -> bool:
        return self.chart.days_since(when.day) <= self.policy.rules.urgent_days

    @property
    def _is_child(self) -> bool:
        age = self.chart.person.age
        return self.policy.rules.urgent_in_children and age is not None and age < _CHILD_UNDER

    def _is_acute(self, result: Result) -> bool:
        """Whether a diabetic-range result needs review now. An HbA1c cannot settle it, as it lags in new diabetes."""
        is_of_a_stay = result.admitted and result.concept != "hba1c"
        return self._is_recent(result.when) and (self._is_child or self.is_very_high(result)) and not is_of_a_stay

    @cached_property
    def urgent(self) -> list[Result]:
        """The open results that need review now, the highest of each test."""
        assays = {each.concept for each in self.unsettled}
        standing = [each for each in self.trusted if each.concept in assays and each.range is Range.DIABETIC]
        standing += [hint.result for hint in self._open_hints if hint.result]
        found = list(filter(self._is_acute, standing)) or (self.unsettled if self._is_child else [])
        return sorted({each.concept: each for each in sorted(found, key=height)}.values(), key=Result.place)

    @property
    def has_open_result(self) -> bool:
        """Whether a result calls for an answer, even in one who is too young for screening."""
        hints = self._open_hints
        very_high = [h for h in hints if h.result and self.is_very_high(h.result) and not h.result.admitted]
        return bool(self.unsettled or self.raised or very_high or any(self._is_recent(hint.when) for hint in hints))

    def steroid_behind(self, results: Iterable[Result]) -> Drug | None:
        """A steroid that the patient was taking on the day of one of these; for an HbA1c, for weeks before it."""
        days = [(each.when.day, _COURSE_DAYS * (each.concept == "hba1c")) for each in results]
        current = [(drug, date.max) for drug in self.chart.drugs]
        past = [(drug, drug.supply_ends or shifted(drug.start.day, _COURSE_DAYS)) for drug in self.chart.past_drugs]
        for drug, last_day in (*current, *past):
            was_taken = (day <= last_day and (day - drug.start.day).days >= lag for day, lag in days)
            if "corticosteroid_systemic" in drug.classes and any(was_taken):
                return drug
        return None

    @cached_property
    def model_choice(self) -> ModelChoice:
        return choose_model(self.chart.person.age, self.drugs, self.predictors, self.policy)

    @cached_property
    def last_tested(self) -> When:
        """When the test was last done. An HbA1c on another scale counts, though it gives no result."""
        unreadable = self.chart.found("hba1c_done") if self.test is LabTest.HBA1C else []
        # Laboratories often report a tolerance test without its load.
        loaded = self.chart.results.get("glucose_after_load", ()) if self.test is LabTest.OGTT else ()
        others = [*(found.start for found in unreadable), *(result.when for result in loaded)]
        return max([self.last_result.when if self.last_result else UNDATED, *others])

    @cached_property
    def open_order(self) -> Order | None:
        """The latest order for the test that awaits its result."""
        days, tested = self.policy.rules.open_order_days, self.last_tested
        own = (order for order in self.chart.orders if order.assay == self.test.assay)
        if not (recent := [order for order in own if self.chart.days_since(order.when.day) < days]):
            return None
        earlier = (each.when for each in self.chart.results.get(self.test.assay, ()) if is_later(tested, each.when))
        result = self.last_result if self.last_result and self.last_result.when == tested else None
        return next(reversed(awaiting(recent, tested, max(earlier, default=UNDATED), result)), None)

    @cached_property
    def _open_hints(self) -> list[Hint]:
        """The hints, but for those that the test was done with, or that a diagnostic test came after."""

        def is_checked(hint: Hint, test: Result) -> bool:
            if test.concept == "hba1c" and hint.result and self._is_acute(hint.result):
                return False
            return is_later(test.when, hint.when) or (test is self.last_result and same_draw(hint.when, test.when))

        return [hint for hint in self._hints if not any(is_checked(hint, test) for test in self.latest.values())]

    def priority_of(self, hint: Hint) -> Priority:
        """High, unless a stay, a pregnancy or a blood disorder could explain the result."""
        result = hint.result
        is_plain = ASSAYS[result.concept].meter or self.is_very_high(result) if result else hint.when is not UNDATED
        return Priority.HIGH if is_plain else Priority.NORMAL

    @cached_property
    def hint(self) -> Hint | None:
        """The open hint that matters most, or else the latest."""

        def gravity(hint: Hint) -> tuple[object, ...]:
            very_high = height(hint.result) if hint.result and self.is_very_high(hint.result) else 0
            return -self.priority_of(hint).rank, very_high, hint.when, hint.finding

        if self._open_hints:
            return max(self._open_hints, key=gravity)
        # Nothing shows that a later test settled an undated result, so only a recent one is taken to.
        recent = months_before(self.chart.now.today, self.policy.rules.prediabetes_retest_months)
        if self.undated_high and self.last_tested.day < recent:
            return Hint(UNDATED, f"{self.undated_high[-1].describe()} was high", Doubt.UNDATED())
        return None

    @property
    def had_diabetes_in_pregnancy(self) -> bool:
        return bool(self.chart.found(*DIABETES_OF_PREGNANCY, "gestational_diabetes_history"))

    def means_diabetes(self, drug: Drug) -> bool:
        """Whether the drug implies diabetes. One from a pregnancy was for gestational diabetes, and is left open."""
        classes = drug.classes & GLUCOSE_LOWERING
        return (len(classes) > 1 or bool(classes & ONLY_FOR_DIABETES)) and not self.pregnancies.on(drug.start.day)

    @cached_property
    def above_normal(self) -> list[Result]:
        """The latest result of each test where it is above normal, newest first."""
        # A tolerance test is seldom repeated, so after a year any later test takes its place.
        since = months_before(self.chart.now.today, self.policy.rules.prediabetes_retest_months)
        return [
            result
            for result in sorted(self.latest.values(), key=lambda each: each.when, reverse=True)
            if result.range is not Range.NORMAL
            if result.concept != "two_hour_glucose"
            or result.when.day >= since
            or not is_later(self.last_tested, result.when)
        ]

    @cached_property
    def ever_diabetic(self) -> list[Result]:
        """The diagnostic results in the diabetic range, settled or not, oldest first."""
        return [each for each in self.trusted if each.range is Range.DIABETIC and ASSAYS[each.concept].diagnostic]

    @property
    def may_be_controlled(self) -> bool:
        """Whether results once met the criteria for diabetes, or one was that high in someone who is now treated."""
        is_treated = self.drugs or self.chart.found("diabetes_drug_therapy_status")
        return meet_criteria(self.ever_diabetic) or bool(self.ever_diabetic and is_treated)

    def signs_of_prediabetes(self) -> Iterator[str]:
        yield from map(_with_range, self.above_normal)
        if self.chart.found("prediabetes"):
            yield "prediabetes is on record"

    def last_test(self, *, is_recent: bool = False) -> Message:
        """When the test was last done, claiming no more than was searched. A recent one needs no such care."""
        is_partial = self.chart.by_code_only and not is_recent
        if self.last_result and self.last_result.when == self.last_tested:
            some_lost = any(ignored.lost == self.test.assay for ignored in self.chart.ignored)
            kind = (
                Reason.LAST_UNDER_CODES
                if is_partial and not some_lost
                else Reason.LAST_USABLE_TEST
                if some_lost
                else Reason.LAST_TEST
            )
            return kind(result=self.last_result.describe())
        if self.last_tested is not UNDATED and self.test is LabTest.OGTT:
            return Reason.LAST_TEST(result=f"glucose after a load {on(self.last_tested)}")
        if self.last_tested is not UNDATED:
            return Reason.LAST_TEST_UNREADABLE(test=self.test.label, when=on(self.last_tested))
        return (Reason.NONE_UNDER_CODES if is_partial else Reason.NEVER_TESTED)(test=self.test.label)


def _with_range(result: Result) -> str:
    return f"{result.describe()} was in the {'diabetic' if result.range is Range.DIABETIC else 'prediabetic'} range"
