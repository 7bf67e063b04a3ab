"""What raises and lowers a risk, as the bars of a chart."""

from collections.abc import Mapping
from math import exp
from typing import NamedTuple

from glycue.predictors.catalogue import PREDICTORS, by_factor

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
    """From what raises the risk most to what lowers it most. `shown` has each known value as text."""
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
