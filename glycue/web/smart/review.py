"""All that the app knows of a patient, from one reading of the chart."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
from msgspec import Struct

from glycue.fhir_mappers.chart import Chart
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Patient, each
from glycue.models.registry import built_in_ids, load_model
from glycue.screening.assessment import Assessment, Decision, Estimate
from glycue.screening.drugs import glucose_lowering
from glycue.screening.policy import Policy
from glycue.screening.risk import choose_model, estimate_all, needs
from glycue.screening.rules import screen

_MODELLED = {Decision.RECOMMEND, Decision.BELOW_THRESHOLD, Decision.NO_MODEL}


@dataclass
class Review:
    name: str
    chart: Chart
    policy: Policy

    @cached_property
    def assessment(self) -> Assessment:
        return screen([self.chart], self.policy)[0]

    @cached_property
    def grounds(self) -> Assessment:
        """As it would be with no order open, so that placing one does not take the explanation away."""
        if self.assessment.decision is not Decision.UP_TO_DATE:
            return self.assessment
        rules = self.policy.rules.model_copy(update={"open_order_days": 0})
        return screen([self.chart], replace(self.policy, rules=rules))[0]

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
            known.is_entered for name, known in self.grounds.predictors.items() if name in estimate.contributions
        )

    def other_models(self) -> tuple[list[Estimate], list[str]]:
        """The estimates of those that apply, and why the rest do not."""
        estimates: list[Estimate] = []
        passed_over: list[str] = []
        predictors, drugs = self.grounds.predictors, glucose_lowering(self.chart)
        for policy in self._one_for_each_other_model():
            choice = choose_model(self.chart.age, drugs, predictors, policy)
            if choice.model and (lacking := [name for name in choice.model.defers_without if name not in predictors]):
                passed_over.append(needs(choice.model, lacking))
            else:
                estimate_all([choice], policy)
                estimates += filter(None, [choice.estimate])
                passed_over += choice.passed_over
        # Published models come before refits.
        return sorted(estimates, key=lambda each: each.model.card.origin == "refit"), list(dict.fromkeys(passed_over))

    def _one_for_each_other_model(self) -> Iterator[Policy]:
        if self.is_modelled:
            shown = self.grounds.estimate and self.grounds.estimate.model
            for model in {m.id: m for m in (*map(load_model, built_in_ids()), *self.policy.models)}.values():
                if model.gives_cards and model is not shown:
                    yield replace(self.policy, models=(model,))


class _Name(Struct):
    use: str | None = None
    text: str | None = None
    family: str | None = None
    given: tuple[str, ...] | str | None = None


def patient_name(record: Record, patient_id: str) -> str:
    patient = record.find(Patient, patient_id)
    with suppress(ValueError):
        names: tuple[_Name, ...] = each(
            msgspec.json.decode(patient.name if patient else b"", type=tuple[_Name, ...] | _Name)
        )
        for name in sorted(names, key=lambda name: (name.use in {"old", "maiden"}, name.use != "official")):
            if text := name.text or " ".join(filter(None, (*each(name.given), name.family))):
                return text
    return f"Patient {patient_id}"
