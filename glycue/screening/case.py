"""One patient as the rules see them."""

from collections.abc import Iterator
from functools import cached_property

from glycue.fhir_mappers.chart import Chart, Order, Result, on
from glycue.fhir_mappers.dates import UNDATED, When, is_later, same_draw
from glycue.fhir_mappers.derivation import derive_predictors
from glycue.fhir_mappers.fasting import presume_fasting
from glycue.predictors.glycemia import ASSAYS, Range
from glycue.screening.assessment import LabTest
from glycue.screening.choice_of_test import hba1c_distortions
from glycue.screening.drugs import glucose_lowering
from glycue.screening.microcytosis import Microcytosis
from glycue.screening.policy import Policy
from glycue.screening.pregnancy import Pregnancies
from glycue.screening.results import Hint, sort_results, unsettled_results
from glycue.screening.risk import ModelChoice, choose_model


class Case:
    def __init__(self, chart: Chart, policy: Policy) -> None:
        self.chart = chart
        self.policy = policy
        self.pregnancies = Pregnancies(chart)
        distortions = hba1c_distortions(chart, self.pregnancies)
        self.hba1c_misleads = distortions.on(chart.now.today) or distortions.on(chart.now.last_day)
        microcytosis = Microcytosis(chart)
        if self.hba1c_misleads or microcytosis.was_ever_found:
            presume_fasting(chart)
        derived = derive_predictors(chart, policy.look_backs)
        self.predictors = {name: known for name, known in derived.items() if name not in policy.unused}
        self.drugs = glucose_lowering(chart)
        trusted, self._hints = sort_results(chart, self.pregnancies, distortions)
        self.trusted_hba1c = [result for result in trusted if result.concept == "hba1c"]
        self.latest = {result.concept: result for result in trusted if ASSAYS[result.concept].diagnostic}
        self.unsettled = unsettled_results(trusted, self.test, treated=bool(self.drugs))
        if not (self.hba1c_misleads or self.unsettled):
            self.hba1c_misleads = microcytosis.calls_for_fasting_glucose(policy.rules)
        self.last_result = self.latest.get(self.test.assay)

    @property
    def test(self) -> LabTest:
        return LabTest.FASTING_GLUCOSE if self.hba1c_misleads else LabTest.HBA1C

    @cached_property
    def model_choice(self) -> ModelChoice:
        return choose_model(self.chart.age, self.drugs, self.predictors, self.policy)

    @cached_property
    def last_tested(self) -> When:
        """It can be later than the last result: an HbA1c on another scale was done, but cannot be read."""
        unreadable = self.chart.found("hba1c_done") if self.test is LabTest.HBA1C else []
        return max([self.last_result.when if self.last_result else UNDATED, *(found.start for found in unreadable)])

    @property
    def open_order(self) -> Order | None:
        """Many EHRs leave an order open after its result is in, and date an add-on order after the draw."""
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
        """The latest, unless the test was done with it or a diagnostic test came after it."""
        if not (hint := max(self._hints, default=None)):
            return None
        checked = self.last_result and same_draw(hint.when, self.last_result.when)
        return None if checked or any(is_later(result.when, hint.when) for result in self.latest.values()) else hint

    def signs_of_prediabetes(self) -> Iterator[str]:
        for assay, result in sorted(self.latest.items(), key=lambda item: item[1].when, reverse=True):
            # A tolerance test is seldom repeated, so any later test takes its place.
            replaced = assay == "two_hour_glucose" and is_later(self.last_tested, result.when)
            if result.range is not Range.NORMAL and not replaced:
                yield _with_range(result)
        if self.chart.found("prediabetes"):
            yield "prediabetes is on record"

    def describe_last_test(self) -> str:
        if self.last_result and self.last_result.when == self.last_tested:
            some_lost = any(ignored.lost == self.test.assay for ignored in self.chart.ignored)
            return f"Last {'usable ' if some_lost else ''}{self.last_result.describe()}."
        if self.last_tested is not UNDATED:
            return f"Last {self.test.label} {on(self.last_tested)}, on a scale that cannot be read."
        return f"No usable {self.test.label} is on record."


def _with_range(result: Result) -> str:
    return f"{result.describe()} was in the {'diabetic' if result.range is Range.DIABETIC else 'prediabetic'} range"
