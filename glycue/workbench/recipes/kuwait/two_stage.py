"""The two-stage model in a form that can be used, and the paper's form beside it, which cannot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glycue.errors import InputError
from glycue.models.routed import Routed
from glycue.workbench.data.dataset import FEWEST_CASES, has_enough
from glycue.workbench.recipes.kuwait.tables import accuracy, is_right
from glycue.workbench.recipes.parts import typical_of
from glycue.workbench.recipes.recipe import HeldOut, Learned, Learner, People
from glycue.workbench.sections import Section

STAGE_ONE, LEAK = "stage-one", "The leak in the paper's two stages"
ALONE, USABLE, LEAKED, COIN = (
    "stage one alone",
    "routed by the diagnosis",
    "routed by stage one's errors, as in the paper",
    "the same, with a coin toss as stage two",
)


def learn(learner: Learner, diagnosis: str, people: People, options: Any, rng: np.random.Generator) -> Learned:
    has_it = people.columns[diagnosis] == 1
    if not has_enough(people.outcome[has_it]):
        raise InputError(f"Stage two needs {FEWEST_CASES} cases and as many others among those with {diagnosis}.")
    first = learner(people, options, rng)
    second = learner(people.within(has_it).only(name for name in people.candidates if name != diagnosis), options, rng)
    used = {diagnosis, *first.parameters.inputs, *second.parameters.inputs}
    typical = typical_of({name: x for name, x in people.inputs.items() if name in used})
    model = Routed(typical, diagnosis, first.parameters, second.parameters)  # type: ignore[arg-type]

    def sections(held_out: HeldOut) -> Iterator[Section]:
        yield from accuracy(people, held_out)
        alone, routed = is_right(held_out.rivals[STAGE_ONE], people), is_right(held_out.risk, people)
        retried = (1 - alone) * has_it
        found = {ALONE: alone, USABLE: routed, LEAKED: alone + retried * routed, COIN: alone + retried / 2}
        rows = [
            {"": name, "Right": float(x.mean()), "Gain": float(x.mean() - alone.mean())} for name, x in found.items()
        ]
        text = (
            f"The paper sends to stage two only those with {diagnosis} whom stage one got wrong. That takes the true "
            "answer, so it can never lose, and it cannot be deployed. What it gains beyond routing by the diagnosis "
            "alone is that leak."
        )
        yield Section(LEAK, text, rows, {"Right": ".1%", "Gain": "+.1%"})

    method = (
        f"Without {diagnosis}, a fit to everyone: {first.method} With it, a fit to those who have it: {second.method}"
    )
    threshold = first.threshold and (first.threshold[0], "That of stage one")
    remarks = tuple(dict.fromkeys((*first.remarks, *second.remarks)))
    return Learned(model, method, sections, threshold, rivals={STAGE_ONE: first.parameters.risk}, remarks=remarks)
