"""The page for one person. Its form goes through the code of `glycue score`, as a table of one row."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import isnan
from typing import Any

from glycue.chart.facts import Known
from glycue.errors import InputError
from glycue.messages import Message
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.assessment import Estimate, percent, sentence_case
from glycue.screening.risk import graded
from glycue.tables.formats import read_table
from glycue.tables.predictors import TablePredictors
from glycue.tables.problems import RowNote
from glycue.tables.scoring import Scores, score_rows
from glycue.tables.synonyms import PREGNANT
from glycue.web.calculator.form import CalculatorForm, only_units, without_idle_units
from glycue.web.calculator.next_step import next_step
from glycue.web.calculator.offers import Offer
from glycue.web.fields import System
from glycue.web.plots import Factor, factors

_NOT_COVERED = "This model does not cover"


@dataclass(frozen=True)
class CalculatorResult:
    """One person's risk or score, and what the page shows beside it."""

    value: float
    shown: str
    used: dict[str, str]
    """By label, each input as the model took it."""
    unchecked: list[str]
    """What was left unknown, and could have put this person outside the population."""
    rests_on: list[str]
    """What was left unknown, and the model does poorly without."""
    factors: list[Factor] = field(default_factory=list)
    grades: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NoResult:
    """The reasons for having no result that belong to no field."""

    reasons: list[str]


def calculate(form: CalculatorForm) -> CalculatorResult | NoResult:
    """The form's result, or why there is none. A reason that belongs to a field is put there as its error."""
    offer = form.offer
    if offer.obstacle or form.faulty:
        return NoResult([offer.obstacle] if offer.obstacle else [])
    if not offer.model.population.with_diabetes and form.has_diabetes:
        return NoResult([f"{_NOT_COVERED} diagnosed diabetes."])
    predictors = TablePredictors(read_table([form.row]))
    try:
        scores = score_rows(predictors, offer.model, without=offer.policy.unused)
    except InputError as error:
        return NoResult([str(error)])
    if isnan(scores.results[0]):
        return _explained(form, (why for why, rows in scores.problems.items() if rows[0]))
    return _result(form, predictors, scores)


def _explained(form: CalculatorForm, notes: Iterable[Message]) -> NoResult:
    """A row's notes in the form's words. Each that is about a field becomes its error."""
    unanswered = [name for name in form.offer.model.population.among if not form.fields[name].text]
    errors, reasons = dict.fromkeys(unanswered, "Needed by this model."), []
    for note in notes:
        if (name := note.fields.get("name")) in form.fields:
            errors[name] = _beside_field(form, name, note)
        elif note.kind is RowNote.NOTHING_KNOWN:
            reasons.append("Too little is known for a risk. Fill in what you know.")
        elif not (unanswered and note.kind is RowNote.NOT_AMONG):
            reasons.append(f"{_with(note, verdict=_NOT_COVERED)}.")
    form.fields |= {name: replace(form.fields[name], error=error) for name, error in errors.items()}
    return NoResult(reasons)


def _beside_field(form: CalculatorForm, name: str, note: Message) -> str:
    """A note about a field, with labels where a table has names."""
    sources = form.sources(name)
    if note.kind is RowNote.UNKNOWN:
        return f"Needed by this model{f', unless you give {sources}' if sources else ''}."
    labels = {key: PREDICTORS[note.fields[key]].label for key in ("name", "whole") if key in note.fields}
    return sentence_case(f"{_with(note, **labels, parts=sources or note.fields.get('parts'))}.")


def _with(note: Message, **fields: object) -> Message:
    return Message(note.kind, {**note.fields, **fields})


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
        [PREDICTORS[name].label for name in model.defers_without if name not in known],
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
    if "clear" in typed:
        typed = only_units(typed)
    form = CalculatorForm(offer, without_idle_units(typed) if "units" in typed else typed, system)
    if "calculate" not in typed:
        return {"form": form, "outcome": None}
    outcome = calculate(form)
    value = outcome.value if isinstance(outcome, CalculatorResult) else None
    return {"form": form, "outcome": outcome, "step": next_step(form, value)}


def blank_table(offer: Offer, system: System) -> bytes:
    """A CSV file whose headings name each field's unit or answers. The BOM has Excel save it as UTF-8 again."""
    fields = CalculatorForm(offer, {}, system).fields.values()
    remarks = {each.name: "/".join(each.options) or (each.unit if each.units else "") for each in fields}
    headings = [f"{name} ({remark})" if remark else name for name, remark in remarks.items()]
    return BOM_UTF8 + f"{','.join(['id', *headings, f'{PREGNANT} (yes/no)'])}\r\n".encode()
