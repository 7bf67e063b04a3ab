"""The page for one person. Its form goes through the code of `glycue score`, as a table of one row."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import isnan
from typing import Any

from glycue.chart.facts import Known
from glycue.errors import InputError
from glycue.predictors.catalogue import PREDICTORS
from glycue.predictors.glycemia import ASSAYS, Range, classify
from glycue.screening.assessment import Estimate, percent, sentence_case
from glycue.screening.risk import graded
from glycue.tables.formats import read_table
from glycue.tables.predictors import TablePredictors
from glycue.tables.scoring import Scores, score_rows
from glycue.web.calculator.form import CalculatorForm, without_idle_units
from glycue.web.calculator.offers import Offer
from glycue.web.fields import System
from glycue.web.plots import Factor, factors

_NAME = re.compile(rf"\b({'|'.join(PREDICTORS)})\b")


@dataclass(frozen=True)
class CalculatorResult:
    value: float
    shown: str
    used: dict[str, str]
    """By label, each input as the model took it."""
    unchecked: list[str]
    """What was left unknown, and could have put this person outside the population."""
    factors: list[Factor] = field(default_factory=list)
    grades: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NoResult:
    reasons: list[str]
    """Those that belong to no field."""


def calculate(form: CalculatorForm) -> CalculatorResult | NoResult:
    """The form's result, or why there is none. A reason that belongs to a field is put there as its error."""
    offer = form.offer
    if offer.obstacle or form.faulty:
        return NoResult([offer.obstacle] if offer.obstacle else [])
    if not offer.model.population.with_diabetes and form.fields["diabetes"].value:
        return NoResult(["This model does not cover diagnosed diabetes."])
    predictors = TablePredictors(read_table([form.row]))
    try:
        scores = score_rows(predictors, offer.model, without=offer.policy.unused)
    except InputError as error:
        return NoResult([str(error)])
    if isnan(scores.results[0]):
        return _explained(form, (why for why, rows in scores.problems.items() if rows[0]))
    return _result(form, predictors, scores)


def in_diabetic_range(form: CalculatorForm) -> list[str]:
    """The labels of the results in the diabetic range, which matter whatever a model says."""
    return [
        each.predictor.label
        for name, each in form.fields.items()
        if name in ASSAYS and each.value and classify(name, float(each.cell), each.unit) is Range.DIABETIC
    ]


def _explained(form: CalculatorForm, problems: Iterable[str]) -> NoResult:
    """A table's note starts with the name of the model or of a predictor."""
    model, reasons = form.offer.model, []
    errors = {name: "Needed by this model." for name in model.population.among if not form.fields[name].text}
    if errors:
        problems = [problem for problem in problems if model.population.only() not in problem]
    for problem in problems:
        subject, _, rest = problem.partition(" ")
        if subject not in form.fields:
            reasons.append(f"This model {rest}." if subject == model.id else f"{problem}.")
        elif rest == "is unknown":
            sources = form.sources(subject)
            errors[subject] = f"Needed by this model{f', unless you give {sources}' if sources else ''}."
        else:
            errors[subject] = sentence_case(_NAME.sub(lambda name: PREDICTORS[name[0]].label, problem)) + "."
    form.fields |= {name: replace(form.fields[name], error=error) for name, error in errors.items()}
    return NoResult(reasons)


def _result(form: CalculatorForm, predictors: TablePredictors, scores: Scores) -> CalculatorResult:
    model, value = scores.model, float(scores.results[0])
    inputs = [name for name in form.fields if name in model.estimator.inputs]
    known = {
        name: Known(name, PREDICTORS[name].decode(number), reported_unit=form.fields[name].unit)
        for name in inputs
        if not isnan(number := float(predictors[name].values[0]))
    }
    shown = {name: each.show() for name, each in known.items()}
    result = CalculatorResult(
        value,
        model.show(value) if model.gives == "score" or 0.005 <= value < 0.995 else percent(value),
        {PREDICTORS[name].label: shown.get(name, "not known") for name in inputs},
        [each.predictor.label for name, each in form.fields.items() if name in form.limits and not each.text],
    )
    if model.is_comparator:
        return result
    values = {name: each.value for name, each in known.items()}
    contributions = model.predict(**values).contributions
    bearing = {name: contributions[name] for name in model.inputs_for(values)}
    estimate = Estimate(model, value, form.offer.threshold, bearing, {name: x[0] for name, x in scores.details.items()})
    return replace(result, factors=factors(bearing, shown), grades=list(map(str, graded(estimate, known))))


def view(offer: Offer, typed: Mapping[str, str], system: System) -> dict[str, Any]:
    """What the page shows. `typed` also has the name of the button that was pressed."""
    form = CalculatorForm(offer, without_idle_units(typed) if "units" in typed else typed, system)
    outcome = calculate(form) if "calculate" in typed else None
    return {"form": form, "outcome": outcome, "diabetic": in_diabetic_range(form)}


def blank_table(offer: Offer, system: System) -> bytes:
    """A CSV file with the form's fields as its headings. The BOM has Excel save it as UTF-8 again."""
    return BOM_UTF8 + f"{','.join(['id', *CalculatorForm(offer, {}, system).row])}\r\n".encode()
