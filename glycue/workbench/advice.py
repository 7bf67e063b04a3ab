"""The first sentence of a report: what to do. docs/validation.md states the yardsticks, which no guideline sets."""

from collections.abc import Mapping

from glycue.models.model import Model
from glycue.workbench.performance import Performance
from glycue.workbench.results import AFTER, BEFORE, Recalibrated
from glycue.workbench.stats.estimates import Estimate

Figures = Mapping[str, Estimate]
Band = tuple[float, float]

SLOPE: Band = (0.85, 1.15)
_BANDS = {"observed_over_expected": (0.9, 1.1), "slope": SLOPE}
_USEFUL_C, _INCREDIBLE_C = 0.7, 0.97
_ICI = 0.05
_LEAST_RATE = 0.2
"""Of sensitivity and of specificity, for a threshold that sorts anyone."""


def is_off(estimate: Estimate, band: Band, expected: float = 1) -> bool:
    """By more than matters, and by more than chance."""
    return estimate.excludes(expected) and not band[0] <= estimate.value / expected <= band[1]


def after_validation(model: Model, found: Performance) -> str:
    figures, size, name = found.measures, found.sample_size, model.id
    if not size:
        return f"{name} is a rule or a score, so only its ranking and its cut-off can be judged."
    if warning := _on_ranking(name, figures["c"]):
        return warning
    if any(is_off(figures[measure], band) for measure, band in _BANDS.items()):
        return f"Recalibrate {name} before you switch it on: its risks do not match these patients."
    in_band = all(low <= figures[measure].value <= high for measure, (low, high) in _BANDS.items())
    if not in_band or size.effective < max(size.to_validate.values()):
        return f"Add patients before you decide: these are too few to show whether {name} fits them."
    if figures["ici"].value > _ICI:
        return f"Refit {name} before you switch it on: its risks are right on average, but not along their range."
    if warning := _on_threshold(name, figures):
        return warning
    if figures["c"].value < _USEFUL_C:
        return f"The risks of {name} match these patients overall, but it separates them only weakly."
    return f"These figures support a trial of {name} as it is: it ranks these patients well, and fits them overall."


def after_recalibration(found: Recalibrated) -> str:
    was, now = (found.overall.models[stage].measures for stage in (BEFORE, AFTER))
    parent, child = found.step.parent, found.model.id
    if warning := _on_ranking(parent, was["c"]):
        return f"{warning} Recalibration cannot mend that."
    needed = was["observed_over_expected"].excludes(1) or (found.step.slope != 1 and was["slope"].excludes(1))
    if not (needed and now["brier"].value < was["brier"].value):
        return f"These patients show no clear gain from this recalibration of {parent}."
    if is_off(now["slope"], SLOPE) and found.step.slope == 1:
        return f"Recalibrate the slope too: a new intercept is not enough for {parent}."
    return _on_threshold(child, now) or f"Use {child}: its risks fit these patients better than those of {parent}."


def after_fit(name: str, figures: Figures, is_large_enough: bool) -> str:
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


def _on_threshold(name: str, figures: Figures) -> str:
    if figures["sensitivity"].value < _LEAST_RATE:
        return f"Lower the threshold of {name} before you switch it on: as it is, it misses nearly every case."
    if figures["specificity"].value < _LEAST_RATE:
        return f"Raise the threshold of {name} before you switch it on: as it is, it tests nearly everyone."
    return ""
