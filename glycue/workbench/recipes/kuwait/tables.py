"""The tables that every Kuwait report has."""

from collections.abc import Iterator

import numpy as np

from glycue.models.instances import BANDS
from glycue.models.protocol import Column
from glycue.workbench.recipes.recipe import HeldOut, People
from glycue.workbench.sections import Section

BASELINE = "always the larger class"


def is_right(risk: Column, people: People) -> Column:
    return np.asarray((risk > 0.5) == people.outcome, float)


def accuracy(people: People, held_out: HeldOut) -> Iterator[Section]:
    found = {
        BASELINE: max(people.outcome.mean(), 1 - people.outcome.mean()),
        "this model": is_right(held_out.risk, people).mean(),
    }
    text = "The share classified rightly on the rows held out, taking a risk above 50% for a yes."
    yield Section("Accuracy", text, [{"": name, "Right": float(x)} for name, x in found.items()], {"Right": ".1%"})
    if (bands := held_out.details.get("band")) is not None:
        sides = {"Cases": people.outcome == 1, "Others": people.outcome == 0}
        rows = [
            {"Band": band} | {side: float((bands[own] == band).mean()) for side, own in sides.items()} for band in BANDS
        ]
        text = "Borderline is from a quarter of the neighbours being cases, and high from half. On the rows held out."
        yield Section("The bands", text, rows, dict.fromkeys(sides, ".1%"))
