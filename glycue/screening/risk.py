"""The applicable model, and the risk that it gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from glycue.chart.facts import Drug, Known
from glycue.chart.notes import Note
from glycue.messages import Message
from glycue.models.model import Model
from glycue.models.population import Values
from glycue.models.protocol import logit
from glycue.predictors.catalogue import FLAGS, PREDICTORS, RED_CELLS, by_factor
from glycue.screening.assessment import Estimate, percent
from glycue.screening.policy import Policy
from glycue.screening.reasons import Reason

# In log-odds: about a tenth more in the odds.
_WORTH_NAMING = 0.1
_MOST_NAMED = 3
_RAISED_GLUCOSE = 140
"""In mg/dL: from here it is not normal even two hours after a glucose load."""


@dataclass
class ModelChoice:
    """The model for one patient, or why there is none."""

    model: Model | None = None
    values: Values = field(default_factory=dict)
    estimate: Estimate | None = None
    """Set by `estimate_all`, if there is a model."""
    passed_over: list[Message] = field(default_factory=list)
    """Why each model before this one does not apply."""
    missing: list[str] = field(default_factory=list)


def choose_model(age: int | None, drugs: list[Drug], predictors: Mapping[str, Known], policy: Policy) -> ModelChoice:
    """The first listed model whose population and required inputs fit. `drugs` are those that lower glucose."""
    if (age or 0) > policy.rules.max_model_age:
        return ModelChoice(passed_over=[Reason.TOO_OLD_FOR_MODELS(age=policy.rules.max_model_age)])
    if drugs:
        return ModelChoice(passed_over=[Reason.NO_MODEL_ON_DRUG(drug=drugs[-1].name)])
    values = {name: known.value for name, known in predictors.items()}
    choice, fitting = ModelChoice(values=values), list[Model]()
    for model in policy.models:
        if outside := model.population.why_outside(values):
            choice.passed_over.append(Reason.OUTSIDE_POPULATION(model=model.id, what=outside))
        elif lacking := model.lacks(values):
            choice.passed_over.append(needs(model, lacking))
            choice.missing += () if fitting else model.estimator.inputs
        else:
            fitting.append(model)
    if fitting:
        choice.model = _best_informed(fitting, values)
        choice.missing += choice.model.inputs_for(values)
    choice.missing = [name for name in dict.fromkeys(choice.missing) if not (name in values or name in policy.unused)]
    return choice


def choose_diabetes_model(choice: ModelChoice, predictors: Mapping[str, Known], policy: Policy) -> ModelChoice:
    """The model of diabetes itself, for one whom the models may see. It is not shown a glucose from a stay."""
    values, model = dict(choice.values), policy.diabetes_model
    if (glucose := predictors.get("glucose")) and glucose.note and glucose.note.kind is Note.ADMITTED:
        values.pop("glucose", None)
    fits = model and values and not (model.population.why_outside(values) or model.lacks(values))
    return ModelChoice(model if fits else None, values)


def needs(model: Model, lacking: list[str]) -> Message:
    return Reason.MODEL_NEEDS(model=model.id, inputs=", ".join(PREDICTORS[name].label for name in lacking))


def estimate_all(choices: Sequence[ModelChoice], policy: Policy) -> None:
    """Gives each choice its estimate. Each model scores all its patients at once."""
    for model in policy.models_in_use:
        if not (own := [choice for choice in choices if choice.model is model]):
            continue
        columns, threshold = (
            model.columns([each.values for each in own]),
            policy.thresholds.get(model.id, model.threshold),
        )
        details = {name: column.tolist() for name, column in model.details(columns).items()}
        for row, (choice, (risk, contributions, _)) in enumerate(zip(own, model.predictions(columns), strict=True)):
            bearing = {name: contributions[name] for name in model.inputs_for(choice.values)}
            choice.estimate = Estimate(model, risk, threshold, bearing, {name: x[row] for name, x in details.items()})


def _best_informed(models: list[Model], values: Values) -> Model:
    """The first, unless it would be blind to a raised glucose, or lacks what it rests on, where a later one is not."""
    if float(values.get("glucose") or 0) >= _RAISED_GLUCOSE:
        models = [model for model in models if "glucose" in model.estimator.inputs] or models
    return next((model for model in models if values.keys() >= set(model.defers_without)), models[0])


def explain(estimate: Estimate, predictors: Mapping[str, Known], *, with_figures: bool) -> list[Message]:
    """The risk against the threshold, and what raises it."""
    side = "reaches" if estimate.reaches_threshold else "is below"
    risk, threshold = percent(estimate.risk), percent(estimate.threshold)
    if risk == threshold:
        side = "just reaches" if estimate.reaches_threshold else "is just below"
    figures = Reason.RISK(outcome=estimate.model.card.predicts, risk=risk, side=side, threshold=threshold)
    reasons = [figures, *graded(estimate, predictors)] if with_figures else [Reason.RISK_IN_WORDS(side=side)]
    if factors := [_heading(factor, own, estimate) for factor, own in main_factors(estimate, predictors).items()]:
        reasons.append(Reason.MAIN_FACTORS(factors="; ".join(factors)))
    return reasons


def main_factors(estimate: Estimate, predictors: Mapping[str, Known]) -> dict[str, list[Known]]:
    """What raises this patient's risk most, with the values of each. Race is never given as a reason."""
    factors = by_factor(name for name in estimate.contributions if name in predictors and name != "race")
    weights = {factor: sum(estimate.contributions[name] for name in names) for factor, names in factors.items()}
    raising = sorted((factor for factor in factors if weights[factor] >= _WORTH_NAMING), key=lambda f: -weights[f])
    return {factor: [predictors[name] for name in factors[factor]] for factor in raising[:_MOST_NAMED]}


def _heading(factor: str, members: list[Known], estimate: Estimate) -> str:
    """A factor in words. A group is named with those of its values that raise the risk."""
    present = [known for known in members if known.value is not False] or members
    phrases = [phrase(known) for known in present if estimate.contributions[known.name] > 0]
    return phrases[0] if len(phrases) == 1 else f"{factor} ({', '.join(phrases or map(phrase, present))})"


def graded(estimate: Estimate, predictors: Mapping[str, Known]) -> Iterator[Message]:
    """What the model gives beside the risk."""
    details, in_doubt = estimate.details, any(name not in predictors for name in estimate.contributions)
    if ratio := details.get("relative_risk"):
        yield Reason.RELATIVE_RISK(ratio=ratio)
    if grade := details.get("grade"):
        yield Reason.GRADE(grade=f"at least {grade}" if in_doubt and grade != "high" else grade)
    if band := details.get("band"):
        yield Reason.BAND(band=band)


def lowered_by_red_cells(estimate: Estimate) -> bool:
    """Whether they are all that keeps the risk under the threshold."""
    effect = sum(value for name, value in estimate.contributions.items() if PREDICTORS[name].factor == RED_CELLS)
    risk, threshold = logit(np.array([estimate.risk, estimate.threshold]))
    return bool(risk - effect >= threshold)


def phrase(known: Known) -> str:
    """A value in words, such as "BMI 33.1 kg/m2"."""
    label = PREDICTORS[known.name].label
    if known.name in FLAGS:
        return label if known.value else f"no {label}"
    return f"{known.show()} {label}" if isinstance(known.value, str) else f"{label} {known.show()}"
