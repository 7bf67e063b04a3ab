"""All that the app knows of a patient, from one reading of the chart."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
from msgspec import Struct

from glycue.chart.code_systems import each
from glycue.chart.facts import Chart, Ignored, Result
from glycue.chart.notes import SetAside
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Patient
from glycue.messages import Message
from glycue.models.registry import built_in_ids, load_model
from glycue.pipeline import Pipeline
from glycue.screening.assessment import Assessment, Decision, Estimate
from glycue.screening.case import Case
from glycue.screening.policy import Policy
from glycue.screening.risk import choose_model, estimate_all, needs

_MODELLED = {Decision.RECOMMEND, Decision.BELOW_THRESHOLD, Decision.NO_MODEL}


@dataclass
class Review:
    name: str
    chart: Chart
    pipeline: Pipeline

    @cached_property
    def with_entered(self) -> Assessment:
        return self.pipeline.assess([self.chart])[0]

    @cached_property
    def assessment(self) -> Assessment:
        return self._never_quieter(self.with_entered, self.pipeline)

    @cached_property
    def grounds(self) -> Assessment:
        """The assessment as it would be with no order open, so that placing one does not take the explanation away."""
        if self.assessment.decision is not Decision.UP_TO_DATE:
            return self.assessment
        pipeline = self.pipeline.with_rules(open_order_days=0)
        return self._never_quieter(pipeline.assess([self.chart])[0], pipeline)

    def _never_quieter(self, with_entered: Assessment, pipeline: Pipeline) -> Assessment:
        """The assessment to show. Entered values can bring in another model, which must not take advice away."""
        if self.chart.entered and not with_entered.advice:
            [chart_alone] = pipeline.assess([replace(self.chart, entered={})])
            return chart_alone if chart_alone.advice else with_entered
        return with_entered

    @property
    def leaves_out_entered(self) -> bool:
        return bool(self.chart.entered) and not any(known.is_entered for known in self.grounds.predictors.values())

    @cached_property
    def doubtful(self) -> list[Result]:
        """The HbA1c results that the rules do not trust."""
        trusted = set(map(id, self.assessment.trusted_hba1c))
        return [result for result in self.chart.results.get("hba1c", ()) if id(result) not in trusted]

    @property
    def ignored(self) -> list[Ignored]:
        why = SetAside.MISLEADING_HBA1C()
        is_decided = self.assessment.unread.keys().isdisjoint({"conditions", "hba1c"})
        return self.with_entered.ignored + [Ignored(result.source, why) for result in self.doubtful if is_decided]

    @property
    def offers_order(self) -> bool:
        return bool(self.assessment.advice and self.assessment.advice.offers_order)

    @property
    def has_handout(self) -> bool:
        return bool(self.grounds.advice or self.grounds.estimate)

    @property
    def is_modelled(self) -> bool:
        """Whether the decision came as far as the models."""
        return self.grounds.decision in _MODELLED

    def uses_entered(self, estimate: Estimate) -> bool:
        return any(
            known.is_entered for name, known in self.with_entered.predictors.items() if name in estimate.contributions
        )

    def other_models(self) -> tuple[list[Estimate], list[Message]]:
        """The estimates of those that apply, and why the rest do not."""
        estimates: list[Estimate] = []
        passed_over: list[Message] = []
        case = Case(self.chart, self.pipeline.policy)
        for policy in self._one_for_each_other_model():
            choice = choose_model(self.chart.person.age, case.drugs, case.predictors, policy)
            if choice.model and (
                lacking := [name for name in choice.model.defers_without if name not in case.predictors]
            ):
                passed_over.append(needs(choice.model, lacking))
            else:
                estimate_all([choice], policy)
                estimates += filter(None, [choice.estimate])
                passed_over += choice.passed_over
        # Published models come before refits.
        return sorted(estimates, key=lambda each: each.model.card.origin == "refit"), list(dict.fromkeys(passed_over))

    def _one_for_each_other_model(self) -> Iterator[Policy]:
        if self.is_modelled:
            shown = not self.leaves_out_entered and self.grounds.estimate and self.grounds.estimate.model
            for model in {m.id: m for m in (*map(load_model, built_in_ids()), *self.pipeline.policy.models)}.values():
                if model.gives_cards and model is not shown:
                    yield replace(self.pipeline.policy, models=(model,))


class _Name(Struct):
    use: str | None = None
    text: str | None = None
    family: str | None = None
    given: tuple[str, ...] | str | None = None


def patient_name(record: Record, patient_id: str) -> str:
    """The patient's name, which only the app reads."""
    patient = record.find(Patient, patient_id)
    with suppress(ValueError):
        names: tuple[_Name, ...] = each(
            msgspec.json.decode(patient.name if patient else b"", type=tuple[_Name, ...] | _Name)
        )
        for name in sorted(names, key=lambda name: (name.use in {"old", "maiden"}, name.use != "official")):
            if text := name.text or " ".join(filter(None, (*each(name.given), name.family))):
                return text
    return f"Patient {patient_id}"
