"""One patient as the rules see them."""

from collections.abc import Iterator
from functools import cached_property

from glycue.fhir_mappers.chart import Chart, Order, Result, on
from glycue.fhir_mappers.dates import UNDATED, When, same_draw
from glycue.fhir_mappers.derivation import derive_predictors
from glycue.predictors.glycemia import Range
from glycue.screening.assessment import LabTest
from glycue.screening.choice_of_test import why_hba1c_misleads
from glycue.screening.policy import Policy
from glycue.screening.results import review_results
from glycue.screening.risk import ModelChoice, choose_model


class Case:
    def __init__(self, chart: Chart, policy: Policy) -> None:
        self.chart = chart
        self.policy = policy
        self.predictors = derive_predictors(chart, policy.look_backs)
        self.hba1c_misleads = why_hba1c_misleads(chart)
        self.test = LabTest.FASTING_GLUCOSE if self.hba1c_misleads else LabTest.HBA1C
        self.results = review_results(chart, self.test)

    @cached_property
    def model_choice(self) -> ModelChoice:
        return choose_model(self.chart, self.predictors, self.policy)

    @property
    def last_result(self) -> Result | None:
        return self.results.latest.get(self.test.assay)

    @property
    def last_tested(self) -> When:
        """It can be later than the last result: an HbA1c on another scale was done, but cannot be read."""
        unreadable = self.chart.found("hba1c_done") if self.test is LabTest.HBA1C else []
        return max([self.last_result.when if self.last_result else UNDATED, *(found.start for found in unreadable)])

    @property
    def open_order(self) -> Order | None:
        """An order is left open by many EHRs after its result is in, so one with a later result is not."""
        waiting = [
            order
            for order in self.chart.orders
            if order.assay == self.test.assay and not order.completed
            if self.chart.days_since(order.when.day) < self.policy.rules.open_order_days
            if order.when.instant > self.last_tested.instant
        ]
        return waiting[-1] if waiting else None

    @property
    def untested_high_reading(self) -> Result | None:
        reading, tested = self.results.unsettled_hint, self.last_tested
        if reading and (tested is UNDATED or (reading.when > tested and not same_draw(reading.when, tested))):
            return reading
        return None

    def signs_of_prediabetes(self) -> Iterator[str]:
        latest = self.results.latest
        if (hba1c := latest.get("hba1c")) and hba1c.range is not Range.NORMAL:
            yield _with_range(hba1c)
        if (fasting := latest.get("fasting_glucose")) and fasting.range is not Range.NORMAL:
            yield _with_range(fasting)
        if self.chart.found("prediabetes"):
            yield "prediabetes is on record"
        # A tolerance test is seldom repeated, so any later test takes its place.
        two_hour = latest.get("two_hour_glucose")
        if two_hour and two_hour.range is not Range.NORMAL and two_hour.when >= self.last_tested:
            yield _with_range(two_hour)

    def describe_last_test(self) -> str:
        if self.last_result and self.last_result.when == self.last_tested:
            return f"Last {self.last_result.describe()}."
        if self.last_tested is not UNDATED:
            return f"Last {self.test.label} {on(self.last_tested)}, on a scale that cannot be read."
        return f"No usable {self.test.label} is on record."


def _with_range(result: Result) -> str:
    return f"{result.describe()} was in the {'diabetic' if result.range is Range.DIABETIC else 'prediabetic'} range"
