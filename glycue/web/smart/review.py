"""All that the app knows of a patient, from one reading of the chart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from glycue.chart.facts import Chart, Ignored, Result
from glycue.chart.notes import SetAside
from glycue.fhir_mappers.captions import Captions
from glycue.messages import Kind, Message
from glycue.models.registry import built_in_ids, load_model
from glycue.pipeline import Pipeline
from glycue.predictors.catalogue import DERIVATIONS, PREDICTORS
from glycue.screening.assessment import Assessment, Decision, Estimate, Offer
from glycue.screening.case import Case
from glycue.screening.policy import Policy
from glycue.screening.reasons import Reason
from glycue.screening.risk import choose_model, estimate_all, needs
from glycue.web.smart.session import ENTERABLE

_MODELLED = {Decision.RECOMMEND, Decision.BELOW_THRESHOLD, Decision.NO_MODEL}
_CLOSED = {Decision.NOT_ELIGIBLE, Decision.INSUFFICIENT_DATA}
_RULED_OUT_BY: dict[Kind, str] = {
    Reason.DIAGNOSED: "diabetes",
    Reason.PALLIATIVE: "hospice_or_palliative",
    Reason.ADVANCED_ILLNESS: "advanced_illness",
    Reason.EXCLUDED: "excluded",
}


@dataclass
class Review:
    """A chart, and what the app's pages say of it."""

    captions: Captions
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

    @cached_property
    def case(self) -> Case:
        return Case(self.chart, self.pipeline.policy)

    @property
    def is_on_order(self) -> bool:
        return self.assessment.decision not in _CLOSED and bool(self.case.open_order)

    @property
    def is_diagnosed(self) -> bool:
        """Whether the chart has the diagnosis that the results point to, and the rules do not question it."""
        found = self.assessment
        kinds = {each.kind for each in found.grounds}
        is_open = Reason.MAY_BE_CONTROLLED in kinds or (found.advice and Offer.DIAGNOSIS in found.advice.offers)
        return Reason.DIAGNOSED in kinds or bool(found.prediabetic and found.on_record.diagnosed and not is_open)

    @property
    def is_modelled(self) -> bool:
        """Whether the decision came as far as the models."""
        return self.grounds.decision in _MODELLED

    @property
    def diagnoses(self) -> list[str]:
        """The sources of the diagnoses that rule screening out, if any do."""
        concept = _RULED_OUT_BY.get(self.assessment.grounds[0].kind)
        found = self.chart.found(concept) if concept else ()
        return [each.source for each in found if each.active or concept == "diabetes"]

    def uses_entered(self, estimate: Estimate) -> bool:
        return any(
            known.is_entered for name, known in self.with_entered.predictors.items() if name in estimate.contributions
        )

    def other_models(self) -> tuple[list[Estimate], list[Message]]:
        """The estimates of those that apply, and why the rest do not."""
        estimates: list[Estimate] = []
        passed_over: list[Message] = []
        case = self.case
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

    def still_needed(self) -> dict[str, list[str]]:
        """By the name of each model that the form could bring in, the values that it lacks."""
        values = {name: known.value for name, known in self.with_entered.predictors.items()}
        needed = {}
        for [model] in (policy.models for policy in self._one_for_each_other_model()):
            lacking = (name for name in (*model.lacks(values), *model.defers_without) if name not in values)
            parts = (part for name in lacking for part in _to_enter(name) if part not in values)
            if set(names := list(dict.fromkeys(parts))) & set(ENTERABLE) and not model.population.why_outside(values):
                needed[model.card.name] = [
                    PREDICTORS[name].label + " (from the chart)" * (name not in ENTERABLE) for name in names
                ]
        return needed

    def _one_for_each_other_model(self) -> Iterator[Policy]:
        if self.is_modelled:
            shown = not self.leaves_out_entered and self.grounds.estimate and self.grounds.estimate.model
            for model in {m.id: m for m in (*map(load_model, built_in_ids()), *self.pipeline.policy.models)}.values():
                if model.gives_cards and model is not shown:
                    yield replace(self.pipeline.policy, models=(model,))


def _to_enter(name: str) -> tuple[str, ...]:
    """The fields of the form that give a predictor, or else the predictor itself."""
    parts = DERIVATIONS[name].parts if name in DERIVATIONS else ()
    return parts if parts and set(parts) <= set(ENTERABLE) else (name,)
