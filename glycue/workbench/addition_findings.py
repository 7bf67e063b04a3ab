"""The plain sentences about predictors that `recalibrate --add` has added."""

from collections.abc import Iterator
from math import exp

from glycue.models.recalibration import Addition
from glycue.predictors.catalogue import MEASURES
from glycue.tables.problems import listed
from glycue.workbench.results import AFTER, PLAIN, Added, Recalibrated

_STEPS = {
    "earlier_hba1c": (0.1, "0.1 point of the earlier HbA1c"),
    "earlier_hba1c_years": (1, "year since the earlier HbA1c"),
    "mean_glucose": (10, "10 mg/dL of the mean glucose"),
}


def no_clear_gain(added: Added) -> str:
    """The advice to do without them, unless the whole interval of the gain in Brier score is above zero."""
    if added.gains["everyone"].brier.low > 0:
        return ""
    return (
        f"These patients show no clear gain from adding {listed(list(added.coefficients))}. Recalibrate without --add."
    )


def addition_findings(found: Recalibrated) -> Iterator[str]:
    if not (added := found.added):
        return
    was, now = (found.overall.models[stage].measures["c"].value for stage in (PLAIN, AFTER))
    everyone, having = added.gains["everyone"].c, added.gains["with"]
    yield (
        f"On rows left out, C is {was:.3f} after a plain recalibration and {now:.3f} with "
        f"{listed(list(added.coefficients))}: a gain of {everyone.value:.3f} (95% interval {everyone.low:.3f} to "
        f"{everyone.high:.3f}). For the {having.people:,} with such a value it is {having.c.value:.3f} "
        f"({having.c.low:.3f} to {having.c.high:.3f})."
    )
    for name, coefficient in added.coefficients.items():
        step, words = _STEPS[name]
        odds, low, high = (exp(step * each) for each in (coefficient.value, coefficient.low, coefficient.high))
        yield f"Each {words} multiplies the odds by {odds:.2f} ({low:.2f} to {high:.2f})."
    if others := added.gains.get("without"):
        ratio = others.observed_over_expected
        yield (
            f"The other {others.people:,} get a recalibration alone. Their observed/expected is {ratio.value:.2f} "
            f"({ratio.low:.2f} to {ratio.high:.2f})."
        )
    else:
        yield "A patient with no such value gets the plain recalibration. Too few here have none to check it on them."


def addition_limits(addition: Addition) -> Iterator[str]:
    """For the model's card."""
    for term in addition.terms:
        measure = MEASURES[term.input]
        yield (
            f"The {measure.label} was fitted from {measure.show(term.low)} to {measure.show(term.high)}. "
            "A value beyond that counts as the nearer end."
        )
