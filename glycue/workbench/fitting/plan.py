"""What a user chooses about any new model, checked before the work is done."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import Disease
from glycue.models.population import Population
from glycue.models.protocol import Column
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS, Value
from glycue.settings import load_settings
from glycue.tables.headings import recognise
from glycue.tables.predictors import stated
from glycue.tables.problems import any_of
from glycue.tables.scoring import lacks_columns, outside
from glycue.workbench.data.dataset import Dataset, Sample
from glycue.workbench.stats.discrimination import youden_threshold
from glycue.workbench.stats.measures import quietly
from glycue.workbench.stats.tally import tally

UNTRIED = "It was checked only on the data that it was fitted on, and has had no prospective trial."
KNOWN_FOR = 0.8
"""Of the rows, to be a candidate by default. Most models need every input, so a sparse one would silence them."""


@dataclass(frozen=True)
class Plan:
    id: str
    predicts: str
    population: Population
    candidates: tuple[str, ...]
    disease: Disease = "diabetes"
    remarks: tuple[str, ...] = ()
    threshold: float | None = None
    repeats: int = 1000
    seed: int = 0


def narrowed(population: Population, among: Mapping[str, Value]) -> Population:
    facts: dict[str, bool | str] = {}
    for name, value in (stated(name, value, "Cannot fit among") for name, value in among.items()):
        if name in MEASURES:
            raise InputError(f"Cannot fit among {name}: --among takes a sex, a race, smoking, or a yes or no.")
        facts[name] = CHOICES[name].levels[int(value)] if name in CHOICES else bool(value)
        if population.among.get(name, facts[name]) != facts[name]:
            raise InputError(f"This method is for {population.only()}, which --among contradicts.")
        if name in load_settings().unused_predictors:
            raise InputError(f"Cannot fit among {name}: the setting use_race turns it off.")
    excludes = tuple(name for name in population.excludes if name not in facts)
    return replace(population, among=population.among | facts, excludes=excludes)


def candidates_for(
    data: Dataset,
    named: Sequence[str],
    usual: Sequence[str],
    population: Population,
    disease: Disease,
    known_for: float,
) -> tuple[list[str], list[str]]:
    """Those named, or else the usual ones that the data has. With remarks on any that were left out."""
    never = {"hba1c", disease, *population.excludes}
    if disease in population.among:
        raise InputError(f"Cannot fit among {disease}: it is the outcome.")
    if named:
        candidates, remarks = list(dict.fromkeys(_candidate(text, never) for text in named)), list[str]()
        if lacking := [name for name in candidates if not data.predictors.has(name)]:
            raise lacks_columns(data.predictors.table, "The fit", lacking)
    else:
        candidates, remarks = _available(data, [name for name in usual if name not in never], population, known_for)
    turned_off = [name for name in load_settings().unused_predictors if name in candidates]
    remarks += [f"{name} was left out: the settings turn it off." for name in turned_off]
    return [name for name in candidates if name not in (*turned_off, *population.among)], remarks


def _candidate(text: str, never: set[str]) -> str:
    name = heading.name if (heading := recognise(text)) else None
    if name not in PREDICTORS or name in never:
        raise InputError(
            f"{text} cannot be an input of this model. Inputs are Glycue's predictors, but for HbA1c, "
            "the outcome itself, and what puts a patient outside the model's population."
        )
    return str(name)


def _available(
    data: Dataset, names: Sequence[str], population: Population, known_for: float
) -> tuple[list[str], list[str]]:
    table, candidates, remarks = data.predictors, [], []
    inside = ~np.isnan(data.outcome) & ~any_of(outside(table, population, ""), len(data.outcome))
    for name in filter(table.has, names):
        # Fitted on a copy of the fasting glucose, a model would read any glucose in a chart as fasting.
        if name == "glucose" and name not in table.layout:
            continue
        known = ~np.isnan(table[name].values[inside])
        if table.assumed_for([name]).get(name, np.False_).all():
            continue
        if known.sum() >= known_for * len(known):
            candidates.append(name)
        elif known.any():
            remarks.append(f"{name} was left out: it is known for only {known.mean():.0%} of the rows.")
    return candidates, remarks


def covered_by(sample: Sample, plan: Plan) -> Population:
    """A model covers the ages that it was fitted on, and the sex if there was only one."""
    ages, population = sample["age"][~np.isnan(sample["age"])], plan.population
    if "sex" in plan.candidates and np.ptp(sex := sample["sex"]) == 0:
        population = replace(population, among=population.among | {"sex": CHOICES["sex"].levels[int(sex[0])]})
    return replace(population, min_age=int(ages.min()), max_age=int(ages.max())) if ages.size else population


def cautions(data: Dataset, population: Population) -> Iterator[str]:
    """A column of that name may hold an old diagnosis or what the test found, so its rows are not left out."""
    # The fit does not need the column, which may hold anything.
    with suppress(InputError):
        if not population.with_diabetes and (count := (data.predictors["diabetes"].values == 1).sum()):
            yield f"{count:,} rows have diabetes, and were kept. If it was known before the test, remove them."


@quietly
def youden(risk: Column, outcome: Column, weights: Column) -> float:
    """To two digits."""
    best = youden_threshold(tally(risk, outcome, weights)[0])
    # A model with few distinct risks would test other people if its best were rounded up.
    step = 10 ** (np.floor(np.log10(max(best, 1e-3))) - 1)
    return float(np.clip(float(f"{np.floor(best / step + 1e-9) * step:.2g}"), 0.001, 0.99))
