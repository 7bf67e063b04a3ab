"""The plain sentences that open a report.

The first is advice. docs/validation.md states its yardsticks, which no guideline sets.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_DOWN, Context
from math import isfinite

from glycue.models.model import Model
from glycue.models.network import Network
from glycue.predictors.catalogue import PREDICTORS
from glycue.settings import threshold_settings
from glycue.tables.problems import listed
from glycue.workbench.addition_findings import addition_findings, no_clear_gain
from glycue.workbench.data.cohorts import fitted_on
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.performance import OperatingPoint, Performance, SampleSize
from glycue.workbench.results import (
    AFTER,
    BEFORE,
    Description,
    Fitted,
    Group,
    RaceComparison,
    Recalibrated,
    Validation,
)
from glycue.workbench.stats.sampling import Estimate

_GROUP_RATIO = (0.8, 1.25)
_MANY_LEFT_OUT = 0.1

Figures = Mapping[str, Estimate]
Band = tuple[float, float]

_SLOPE: Band = (0.85, 1.15)
_BANDS = {"observed_over_expected": (0.9, 1.1), "slope": _SLOPE}
_USEFUL_C, _INCREDIBLE_C = 0.7, 0.97
_ICI = 0.05
_LEAST_RATE = 0.2
"""Of sensitivity and of specificity, for a threshold that sorts anyone."""


def validation_findings(found: Validation, models: Sequence[Model], data: Dataset) -> list[str]:
    model = models[0]
    own = found.overall.models[model.id]
    sentences = [
        _advice_after_validation(model, own),
        f"{_who(found.data)} {_ranking(own.measures['c'])}",
        _calibration(own.measures, found.data.prevalence),
        f"At its threshold of {model.show(model.threshold)}, {_yield(own.measures, found.data.prevalence)}",
        " ".join(_comparisons(found.overall)),
        _groups(found, model.id),
        _most_missed(found, model.id),
        _on_race(found.race),
        _size(own.sample_size),
        *_caveats(found.data),
    ]
    _warn_if_no_test(sentences, models, data)
    if not data.nhanes_cycles:
        sentences.append("If these patients were tested because someone suspected diabetes, others will differ.")
    return list(filter(None, sentences))


def _warn_if_no_test(sentences: list[str], models: Sequence[Model], data: Dataset) -> None:
    fitted_here = [each.id for each in models if fitted_on(each) & {data.name, *data.sources}]
    if fitted_here and data.nhanes_cycles:
        sentences.insert(0, f"This is no test of {listed(fitted_here)}: these same cycles were used for fitting.")
    elif fitted_here:
        sentences.insert(1, f"If this is the {data.name} that {listed(fitted_here)} was fitted on, it is no test.")


def accuracy_of(figures: Figures) -> str:
    """The sensitivity and specificity, as a model's card words them."""
    return f"sensitivity {figures['sensitivity'].value:.1%}, specificity {figures['specificity'].value:.1%}"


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
    if _is_off(slope := figures["slope"], _SLOPE) and slope.value > 0:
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
    """The sentence on groups whose risks are off. It is against everyone, as recalibration mends what all share."""
    name = "observed_over_expected"
    if not (overall := found.overall.models[model_id].measures.get(name)):
        return ""
    off = [
        f"{group.by} {group.level} ({ratio.value:.2f} times the cases expected)"
        for group in found.groups[1:]
        if group.models and (ratio := group.models[model_id].measures.get(name))
        if _is_off(ratio, _GROUP_RATIO, overall.value)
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


def _on_race(compared: Sequence[RaceComparison]) -> str:
    if not compared:
        return ""
    everyone, *groups = compared
    moved = max(groups, key=lambda own: abs(own.with_race["sensitivity"] - own.without_race["sensitivity"]))
    ranks = f"{everyone.without_race['c']:.1%} of the time, against {everyone.with_race['c']:.1%} with it"
    finds = f"{moved.without_race['sensitivity']:.0%} without it, and {moved.with_race['sensitivity']:.0%} with it"
    return (
        f"Without race (use_race = false) it ranks people rightly {ranks}"
        f"{'' if everyone.c_gain.excludes(0) else ', which may be chance'}. "
        f"The share of cases that it finds changes most for race {moved.level}: {finds}."
    )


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
        _advice_after_recalibration(found),
        *addition_findings(found),
        f"{_who(found.data)} For people left out of the fit, the mean gap between predicted and observed risk went "
        f"from {100 * was['ici'].value:.1f} to {100 * now['ici'].value:.1f} percentage points."
        + " The order of patients does not change."
        * (not found.added),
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
    model, figures, prevalence = found.model, found.figures, found.data.prevalence
    form, effective, needed = model.parameters, found.effective_size, max(found.to_develop.values())
    inputs = [PREDICTORS[name].label for name in (form.parents if isinstance(form, Network) else form.required)]
    who = f"{_who(found.data)} {_ranking(figures['c'], 'across splits' if found.check == 'splits' else '95% interval')}"
    if found.instability:
        slope, apparent = figures["slope"].value, found.measures["c"].apparent.value
        checked = [
            f"It uses {len(inputs)} of {len(found.selected)} candidates: {listed(inputs)}.",
            f"{who} That allows for overfitting; on its own rows the figure is {apparent:.0%}.",
            f"Its calibration slope is {slope:.2f}, where 1 is ideal. "
            * isfinite(slope)
            + "In another sample like this one, a person's "
            f"risk would differ by {100 * found.instability.mean_absolute_error:.1f} percentage points on average.",
            _enough(effective, needed, f"for {found.parameters} candidate parameters"),
        ]
    else:
        checked = [
            f"Its risk rests on {listed(inputs)}.",
            f"{who} These figures are of people left out of the fit.",
            _calibration(figures, prevalence),
            f"At its threshold of {model.show(model.threshold)}, {_yield(figures, prevalence)}",
            " ".join(_comparisons(found.overall)),
            _enough(effective, needed, f"for even one parameter for each of {found.parameters} candidates")
            * (effective < needed),
            "The model file holds patients' values. Guard it as patient data." * model.holds_patients,
        ]
    return [_advice_after_fit(model.id, figures, effective >= needed), *filter(None, checked), *_caveats(found.data)]


def _is_off(estimate: Estimate, band: Band, expected: float = 1) -> bool:
    """Whether a figure is off by more than matters, and by more than chance."""
    return estimate.excludes(expected) and not band[0] <= estimate.value / expected <= band[1]


def _advice_after_validation(model: Model, found: Performance) -> str:
    figures, size, name = found.measures, found.sample_size, model.id
    if not size:
        return f"{name} is a rule or a score, so only its ranking and its cut-off can be judged."
    if warning := _on_ranking(name, figures["c"]):
        return warning
    if any(_is_off(figures[measure], band) for measure, band in _BANDS.items()):
        return f"Recalibrate {name} before you switch it on: its risks do not match these patients."
    in_band = all(low <= figures[measure].value <= high for measure, (low, high) in _BANDS.items())
    if not in_band or size.effective < max(size.to_validate.values()):
        return f"Add patients before you decide: these are too few to show whether {name} fits them."
    if figures["ici"].value > _ICI:
        return f"Refit {name} before you switch it on: its risks are right on average, but not along their range."
    if warning := _on_threshold(name, figures, found.thresholds):
        return warning
    if figures["c"].value < _USEFUL_C:
        return f"The risks of {name} match these patients overall, but it separates them only weakly."
    return f"These figures support a trial of {name} as it is: it ranks these patients well, and fits them overall."


def _advice_after_recalibration(found: Recalibrated) -> str:
    was, now = (found.overall.models[stage].measures for stage in (BEFORE, AFTER))
    parent, child = found.step.parent, found.model.id
    if found.added:
        advice = f"Use {child}: earlier results improve the risks of {parent} beyond a plain recalibration."
        return (
            no_clear_gain(found.added)
            or _on_ranking(child, now["c"])
            or _on_threshold(child, now, found.overall.models[AFTER].thresholds)
            or advice
        )
    if warning := _on_ranking(parent, was["c"]):
        return f"{warning} Recalibration cannot mend that."
    needed = was["observed_over_expected"].excludes(1) or (found.step.slope != 1 and was["slope"].excludes(1))
    if not (needed and now["brier"].value < was["brier"].value):
        return f"These patients show no clear gain from this recalibration of {parent}."
    if _is_off(now["slope"], _SLOPE) and found.step.slope == 1:
        return f"Recalibrate the slope too: a new intercept is not enough for {parent}."
    return (
        _on_threshold(child, now, found.overall.models[AFTER].thresholds)
        or f"Use {child}: its risks fit these patients better than those of {parent}."
    )


def _advice_after_fit(name: str, figures: Figures, is_large_enough: bool) -> str:
    if not is_large_enough:
        return f"Do not rely on {name}: the sample is too small for so many candidates, or they predict too little."
    return (
        _on_ranking(name, figures["c"])
        or _on_threshold(name, figures)
        or f"Validate {name} on later patients before you switch it on: these figures come from its own data."
    )


def _on_ranking(name: str, c: Estimate) -> str:
    if c.high < 0.5:
        return f"Check the outcome column: {name} ranks these patients backwards."
    if c.low > _INCREDIBLE_C:
        return f"Check whether an input defines the outcome: {name} separates these patients too well to be true."
    return f"Do not rely on {name} here: it separates these patients poorly." if c.high < _USEFUL_C else ""


def _on_threshold(name: str, figures: Figures, points: Sequence[OperatingPoint] = ()) -> str:
    """The advice on a threshold that sorts nobody, with Youden's in its place if that is among the `points`."""
    if figures["sensitivity"].value < _LEAST_RATE:
        change, fault = "Lower", "misses nearly every case"
    elif figures["specificity"].value < _LEAST_RATE:
        change, fault = "Raise", "tests nearly everyone"
    else:
        return ""
    advice = f"{change} the threshold of {name} before you switch it on: as it is, it {fault}."
    if not (best := next((point for point in points if point.is_youdens), None)):
        return advice
    # Rounded down, it still takes in those whose risk is the threshold itself.
    value = float(Context(prec=3, rounding=ROUND_DOWN).create_decimal(repr(best.threshold)))
    return (
        f"{advice} At {100 * value:g}% it would test about {best.tested:.0%} of people and find {best.sensitivity:.0%} "
        f"of cases. The setting is {threshold_settings({name: value})[0]}."
    )
