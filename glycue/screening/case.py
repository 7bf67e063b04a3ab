"""One patient as the rules see them."""

from collections.abc import Iterator
from functools import cached_property

from glycue.chart.dates import UNDATED, When, is_later, months_before, on, same_draw
from glycue.chart.facts import Chart, Drug, Order, Result
from glycue.chart.fasting import with_presumed_fasting
from glycue.chart.predictors import ChartPredictors
from glycue.messages import Message
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import LabTest
from glycue.screening.choice_of_test import Microcytosis, hba1c_distortions
from glycue.screening.policy import Policy
from glycue.screening.pregnancy import Pregnancies
from glycue.screening.reasons import Reason
from glycue.screening.results import Hint, sort_results, unsettled_results
from glycue.screening.risk import ModelChoice, choose_model

_ONLY_FOR_DIABETES = {
    "insulin",
    "sulfonylurea",
    "meglitinide",
    "dpp4_inhibitor",
    "amylin_analogue",
    "glucose_lowering_combination",
}
# These are also given for weight, heart failure, kidney disease, fatty liver or polycystic ovaries.
_ALSO_WITHOUT_DIABETES = {"biguanide", "glp1_ra", "sglt2_inhibitor", "thiazolidinedione", "alpha_glucosidase_inhibitor"}
GLUCOSE_LOWERING = _ONLY_FOR_DIABETES | _ALSO_WITHOUT_DIABETES


class Case:
    """A chart, with what the rules work out from it under one policy."""

    def __init__(self, chart: Chart, policy: Policy) -> None:
        self.policy = policy
        self.pregnancies = Pregnancies(chart)
        distortions = hba1c_distortions(chart, self.pregnancies)
        self.hba1c_misleads = distortions.on(chart.now.today) or distortions.on(chart.now.last_day)
        is_microcytic = Microcytosis(chart).was_ever_found
        if self.hba1c_misleads or is_microcytic:
            chart = with_presumed_fasting(chart)
        self.chart = chart
        derived = ChartPredictors(chart, policy.look_backs)
        self.ignored = (*chart.ignored, *derived.ignored)
        self.predictors = {name: known for name, known in derived.known.items() if name not in policy.unused}
        # Insulin in hospital is left out: it treats high potassium and stress, and stops at discharge.
        lowering = (drug for drug in chart.drugs if drug.classes & GLUCOSE_LOWERING)
        self.drugs = [drug for drug in lowering if not (drug.inpatient and "insulin" in drug.classes)]
        trusted, self._hints = sort_results(chart, self.pregnancies, distortions)
        self.trusted_hba1c = [result for result in trusted if result.concept == "hba1c"]
        self.latest = {result.concept: result for result in trusted if ASSAYS[result.concept].diagnostic}
        self.unsettled = unsettled_results(trusted, self.test, treated=bool(self.drugs))
        self.undated_high = [each for each in trusted if each.when is UNDATED and each.range is Range.DIABETIC]
        if is_microcytic and not (self.hba1c_misleads or self.unsettled):
            self.hba1c_misleads = Microcytosis(chart).calls_for_fasting_glucose(policy.rules)
        self.last_result = self.latest.get(self.test.assay)

    @property
    def test(self) -> LabTest:
        return LabTest.FASTING_GLUCOSE if self.hba1c_misleads else LabTest.HBA1C

    @cached_property
    def model_choice(self) -> ModelChoice:
        return choose_model(self.chart.person.age, self.drugs, self.predictors, self.policy)

    @cached_property
    def last_tested(self) -> When:
        """When the test was last done. An HbA1c on another scale counts, though it gives no result."""
        unreadable = self.chart.found("hba1c_done") if self.test is LabTest.HBA1C else []
        return max([self.last_result.when if self.last_result else UNDATED, *(found.start for found in unreadable)])

    @property
    def open_order(self) -> Order | None:
        """An order that awaits its result. Many EHRs leave one open after that, and date an add-on after the draw."""
        waiting = [
            order
            for order in self.chart.orders
            if order.assay == self.test.assay and not order.completed
            if self.chart.days_since(order.when.day) < self.policy.rules.open_order_days
            if is_later(order.when, self.last_tested)
        ]
        return waiting[-1] if waiting else None

    @cached_property
    def hint(self) -> Hint | None:
        """The latest hint, unless the test was done with it or a diagnostic test came after it."""
        if hint := max(self._hints, default=None):
            checked = self.last_result and same_draw(hint.when, self.last_result.when)
            if not (checked or any(is_later(result.when, hint.when) for result in self.latest.values())):
                return hint
        # Nothing shows that a later test settled an undated result, so only a recent one is taken to.
        recent = months_before(self.chart.now.today, self.policy.rules.prediabetes_retest_months)
        if self.undated_high and self.last_tested.day < recent:
            return Hint(UNDATED, f"{self.undated_high[-1].describe()} was high", "its date could not be used")
        return None

    def means_diabetes(self, drug: Drug) -> bool:
        """Whether the drug implies diabetes. One from a pregnancy was for gestational diabetes, and is left open."""
        classes = drug.classes & GLUCOSE_LOWERING
        return (len(classes) > 1 or bool(classes & _ONLY_FOR_DIABETES)) and not self.pregnancies.on(drug.start.day)

    def signs_of_prediabetes(self) -> Iterator[str]:
        for assay, result in sorted(self.latest.items(), key=lambda item: item[1].when, reverse=True):
            # A tolerance test is seldom repeated, so any later test takes its place.
            replaced = assay == "two_hour_glucose" and is_later(self.last_tested, result.when)
            if result.range is not Range.NORMAL and not replaced:
                yield _with_range(result)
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
        if self.last_tested is not UNDATED:
            return Reason.LAST_TEST_UNREADABLE(test=self.test.label, when=on(self.last_tested))
        return (Reason.NONE_UNDER_CODES if is_partial else Reason.NEVER_TESTED)(test=self.test.label)


def _with_range(result: Result) -> str:
    return f"{result.describe()} was in the {'diabetic' if result.range is Range.DIABETIC else 'prediabetic'} range"
