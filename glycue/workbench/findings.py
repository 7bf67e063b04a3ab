"""The plain sentences that open a report."""

import re
from collections.abc import Iterator, Sequence
from math import isfinite

from glycue.models.model import Model
from glycue.models.network import Network
from glycue.predictors.catalogue import PREDICTORS
from glycue.tables.problems import listed
from glycue.workbench import advice
from glycue.workbench.advice import SLOPE, Figures, is_off
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.description import Description
from glycue.workbench.performance import SampleSize
from glycue.workbench.results import AFTER, BEFORE, Fitted, Group, Recalibrated, Refitted, Validation
from glycue.workbench.stats.estimates import Estimate
from glycue.workbench.stats.sample_size import for_development

_GROUP_RATIO = (0.8, 1.25)
_MANY_LEFT_OUT = 0.1


def validation_findings(found: Validation, models: Sequence[Model], data: Dataset) -> list[str]:
    model = models[0]
    own = found.overall.models[model.id]
    sentences = [
        advice.after_validation(model, own),
        f"{_who(found.data)} {_ranking(own.measures['c'])}",
        _calibration(own.measures, found.data.prevalence),
        f"At its threshold of {model.show(model.threshold)}, {_yield(own.measures, found.data.prevalence)}",
        " ".join(_comparisons(found.overall)),
        _groups(found, model.id),
        _most_missed(found, model.id),
        _size(own.sample_size),
        *_caveats(found.data),
    ]
    _warn_if_no_test(sentences, models, data)
    if not data.nhanes_cycles:
        sentences.append("If these patients were tested because someone suspected diabetes, others will differ.")
    return list(filter(None, sentences))


def _warn_if_no_test(sentences: list[str], models: Sequence[Model], data: Dataset) -> None:
    fitted_here = [each.id for each in models if _was_fitted_on(each, data)]
    if fitted_here and data.nhanes_cycles:
        sentences.insert(0, f"This is no test of {listed(fitted_here)}: these same cycles were used for fitting.")
    elif fitted_here:
        sentences.insert(1, f"If this is the {data.name} that {listed(fitted_here)} was fitted on, it is no test.")


def _was_fitted_on(model: Model, data: Dataset) -> bool:
    sources = " ".join([model.card.development, *(f"of {step.data}." for step in model.lineage)])
    if not data.nhanes_cycles:
        return f"of {data.name}." in sources
    spans = re.findall(r"(\d{4})-(\d{4})", sources) if "NHANES" in sources else []
    return any(first <= cycle[:4] <= last for first, last in spans for cycle in data.nhanes_cycles)


def _who(data: Description) -> str:
    share = f"{data.prevalence:.0%}{', weighted' * data.weighted}"
    return f"Of {data.people:,} people, {data.cases:,} had the outcome ({data.outcome}; {share})."


def _ranking(c: Estimate, spread: str = "95% interval") -> str:
    return (
        f"The model ranks a person with it above a person without it {c.value:.0%} of the time "
        f"({spread} {c.low:.0%} to {c.high:.0%}; chance is 50%)."
    )


def _calibration(figures: Figures, prevalence: float) -> str:
    if not (ratio := figures.get("observed_over_expected")):
        return ""
    sentence = (
        f"It expected {100 * prevalence / ratio.value:.1f} cases in 100 people, and there were {100 * prevalence:.1f}."
    )
    if is_off(slope := figures["slope"], SLOPE) and slope.value > 0:
        sentence += (
            f" Its risks are too {'extreme' if slope.value < 1 else 'close together'} (slope {slope.value:.2f})."
        )
    return sentence


def _yield(figures: Figures, prevalence: float) -> str:
    tests, cases = round(1000 * figures["tested"].value), round(1000 * prevalence)
    found = round(cases * figures["sensitivity"].value)
    sentence = f"of every 1,000 such people it would test {tests:,}, find {found:,} cases and miss {cases - found:,}"
    return sentence + (f": {figures['tests_per_case'].value:.1f} tests for each case found." if found else ".")


def _comparisons(overall: Group) -> Iterator[str]:
    ranks: dict[str, list[str]] = {"better than": [], "worse than": [], "not clearly differently from": []}
    for other, differences in overall.first_against.items():
        gain = differences["c"]
        ranks[list(ranks)[gain.value < 0 if gain.excludes(0) else 2]].append(other)
    if clauses := [f"{relation} {listed(others)}" for relation, others in ranks.items() if others]:
        yield f"It ranks people {'; '.join(clauses)}."


def _groups(found: Validation, model_id: str) -> str:
    """Against everyone, since recalibration mends what all groups share."""
    name = "observed_over_expected"
    if not (overall := found.overall.models[model_id].measures.get(name)):
        return ""
    off = [
        f"{group.by} {group.level} ({ratio.value:.2f} times the cases expected)"
        for group in found.groups[1:]
        if group.models and (ratio := group.models[model_id].measures.get(name))
        if is_off(ratio, _GROUP_RATIO, overall.value)
    ]
    return f"Its risks are clearly off for {listed(off)}, which recalibration will not even out." if off else ""


def _most_missed(found: Validation, model_id: str) -> str:
    found_in = {
        f"{group.by} {group.level}": group.models[model_id].measures["sensitivity"]
        for group in found.groups
        if group.outcome == "outcome" and group.models
    }
    overall = found.overall.models[model_id].measures["sensitivity"].value
    worst = min(found_in, key=lambda group: found_in[group].value)
    if not found_in[worst].high < overall:
        return ""
    return f"It misses most for {worst}, finding {found_in[worst].value:.0%} of cases against {overall:.0%} overall."


def _size(size: SampleSize | None) -> str:
    return _enough(size.effective, max(size.to_validate.values()), "to validate it") if size else ""


def _enough(effective: int, needed: int, purpose: str) -> str:
    verdict = "large enough" if effective >= needed else "too small"
    return f"The sample is {verdict} {purpose}: it counts as {effective:,} people, and {needed:,} are needed."


def _caveats(data: Description) -> Iterator[str]:
    if (left_out := data.rows - data.people) > _MANY_LEFT_OUT * data.rows:
        commonest = max(data.left_out, key=data.left_out.__getitem__)
        yield f"{left_out / data.rows:.0%} of the rows were left out, most often for this reason: {commonest}."
    if data.assumed:
        yield f"Where the data do not say, these were assumed: {listed(data.assumed)}."


def recalibration_findings(found: Recalibrated, parent: Model, data: Dataset) -> list[str]:
    before, after = (found.overall.models[stage] for stage in (BEFORE, AFTER))
    was, now, prevalence = before.measures, after.measures, found.data.prevalence
    sentences = [
        advice.after_recalibration(found),
        f"{_who(found.data)} For people left out of the fit, the mean gap between predicted and observed risk went "
        f"from {100 * was['ici'].value:.1f} to {100 * now['ici'].value:.1f} percentage points. "
        "The order of patients does not change.",
        f"Before, at {found.models[0].threshold:.1%}, {_yield(was, prevalence)}",
        f"After, at {found.model.threshold:.1%}, {_yield(now, prevalence)}",
        _size(before.sample_size),
        *_caveats(found.data),
        *(f"It was recalibrated without {name}, which the settings turn off." for name in found.step.without),
        "Validate the new model again on later patients.",
    ]
    _warn_if_no_test(sentences, [parent], data)
    return sentences


def fit_findings(found: Fitted) -> list[str]:
    inputs = [PREDICTORS[name].label for name in found.model.estimator.inputs]
    c, slope = found.measures["c"], found.measures["slope"].corrected
    corrected = {measure: own.corrected for measure, own in found.measures.items()}
    spread = "across splits" if found.check == "splits" else "95% interval"
    return [
        advice.after_fit(found.model.id, corrected, found.effective_size >= max(found.to_develop.values())),
        f"It uses {len(inputs)} of {len(found.selected)} candidates: {listed(inputs)}.",
        f"{_who(found.data)} {_ranking(c.corrected, spread)} That allows for overfitting; "
        f"on its own rows the figure is {c.apparent.value:.0%}.",
        f"Its calibration slope is {slope.value:.2f}, where 1 is ideal. "
        * isfinite(slope.value)
        + "In another sample like this one, a person's "
        f"risk would differ by {100 * found.instability.mean_absolute_error:.1f} percentage points on average.",
        _enough(found.effective_size, max(found.to_develop.values()), f"for {found.parameters} candidate parameters"),
        *_caveats(found.data),
    ]


def recipe_findings(found: Refitted, candidates: int) -> list[str]:
    model, prevalence = found.model, found.data.prevalence
    own = found.overall.models[model.id]
    form = model.parameters
    inputs = [PREDICTORS[name].label for name in (form.parents if isinstance(form, Network) else form.required)]
    needed = max(for_development(candidates, prevalence, own.measures["c"].value).values())
    effective = own.sample_size.effective if own.sample_size else 0
    sentences = [
        advice.after_fit(model.id, own.measures, effective >= needed),
        f"Its risk rests on {listed(inputs)}.",
        f"{_who(found.data)} {_ranking(own.measures['c'])} These figures are of people left out of the fit.",
        _calibration(own.measures, prevalence),
        f"At its threshold of {model.show(model.threshold)}, {_yield(own.measures, prevalence)}",
        " ".join(_comparisons(found.overall)),
        _enough(effective, needed, f"for even one parameter for each of {candidates} candidates")
        * (effective < needed),
        "The model file holds patients' values. Guard it as patient data." * model.holds_patients,
        *_caveats(found.data),
    ]
    return list(filter(None, sentences))
