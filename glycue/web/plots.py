"""The figures of the pages, laid out: what raises and lowers a risk, and blood sugar over time."""

from collections.abc import Mapping
from datetime import date
from math import exp
from typing import NamedTuple

from glycue.chart.dates import UNDATED
from glycue.chart.facts import Result
from glycue.predictors.catalogue import PREDICTORS, by_factor
from glycue.predictors.glycemia import ASSAYS
from glycue.predictors.units import amount
from glycue.screening.assessment import Assessment

MOST_POINTS = 200
_PLOTS = {"HbA1c": ("hba1c",), "Glucose": ("fasting_glucose", "glucose", "two_hour_glucose")}
_SHORTEST_DAYS, _MARGIN = 365, 0.15
# In log-odds.
_TOO_SMALL_TO_SHOW, _LEAST_SCALE = 0.005, 0.7


class Factor(NamedTuple):
    label: str
    values: str
    odds: float
    """How many times a typical patient's odds it makes them."""
    length: float
    """Of its bar, from -1 to 1."""


def factors(contributions: Mapping[str, float], shown: Mapping[str, str]) -> list[Factor]:
    """The bars, from what raises the risk most to what lowers it most. `shown` has each known value as text."""
    groups = by_factor(contributions)
    weights = {group: sum(contributions[name] for name in names) for group, names in groups.items()}
    scale = max([_LEAST_SCALE, *map(abs, weights.values())])
    return [
        Factor(*_describe(group, groups[group], shown), exp(weight), weight / scale)
        for group, weight in sorted(weights.items(), key=lambda item: -item[1])
        if abs(weight) >= _TOO_SMALL_TO_SHOW
    ]


def _describe(group: str, names: list[str], shown: Mapping[str, str]) -> tuple[str, str]:
    if len(names) == 1:
        return PREDICTORS[names[0]].label, shown.get(names[0], "not known")
    known = [f"{PREDICTORS[name].label}: {shown[name]}" for name in names if name in shown]
    return group, "; ".join(known) or "not known"


class Point(NamedTuple):
    x: float
    y: float
    """Both in percent, from the top left."""
    result: Result
    is_ranged: bool
    """Whether the lines apply to it."""


class Plot(NamedTuple):
    title: str
    assay: str
    """The one that the lines apply to."""
    points: list[Point]
    lines: list[tuple[float, str]]
    """Where the prediabetic and the diabetic range start."""
    first_day: date
    left_out: int


def plots(assessment: Assessment) -> list[Plot]:
    found = {
        title: [result for assay in assays for result in assessment.blood_sugar[assay] if result.when is not UNDATED]
        for title, assays in _PLOTS.items()
    }
    return [
        _plot(title, sorted(results, key=Result.place), assessment.as_of) for title, results in found.items() if results
    ]


def _plot(title: str, every: list[Result], as_of: date) -> Plot:
    results, ranged = every[-MOST_POINTS:], _PLOTS[title][0]
    assay, unit = ASSAYS[ranged], results[-1].unit
    cut_offs = {assay.measure.convert(cut_off, unit): amount(cut_off, unit) for cut_off in assay.cut_offs[unit]}
    values = [*cut_offs, *(result.value for result in results)]
    margin = _MARGIN * (max(values) - min(values))
    today = as_of.toordinal()
    first = min(results[0].when.day.toordinal(), today - _SHORTEST_DAYS)

    def y(value: float) -> float:
        return round(100 * (max(values) + margin - value) / (max(values) - min(values) + 2 * margin), 1)

    def x(result: Result) -> float:
        return round(100 * (result.when.day.toordinal() - first) / (today - first), 1)

    points = [Point(x(result), y(result.value), result, result.concept == ranged) for result in results]
    lines = [(y(value), label) for value, label in cut_offs.items()]
    return Plot(title, ranged, points, lines, date.fromordinal(first), len(every) - len(results))
