"""The plan of a fit: what a user chooses about a new model, checked before the work is done."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from glycue.errors import InputError
from glycue.models.model import Disease
from glycue.models.population import Population
from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS, Value
from glycue.tables.headings import recognise
from glycue.tables.matching import check_columns
from glycue.tables.predictors import stated
from glycue.tables.problems import Problems, RowNote, any_of, listed, merged
from glycue.tables.scoring import lacks_columns, outside
from glycue.workbench.data.dataset import Dataset, Sample
from glycue.workbench.data.leaks import refuse_copies
from glycue.workbench.recipes.recipe import UNDIAGNOSED_ADULTS, Learned, Options, People, Recipe
from glycue.workbench.results import Fitted

_KNOWN_FOR, _KNOWN_FOR_WITH_GAPS = 0.8, 0.1
"""The share of rows that a default candidate needs. Most models need every input, so a sparse one silences them."""


@dataclass(frozen=True)
class Plan:
    method: str
    recipe: Recipe
    options: Options
    id: str
    predicts: str
    population: Population
    candidates: tuple[str, ...]
    disease: Disease
    remarks: tuple[str, ...] = ()
    threshold: float | None = None
    check: str = "folds"
    repeats: int = 1000
    seed: int = 0

    def sample(self, data: Dataset) -> Sample:
        """The rows that the model can be fitted on."""
        recipe, candidates = self.recipe, self.candidates
        if not candidates:
            raise InputError(" ".join([f"{data.name} has none of this method's predictors.", *self.remarks]))
        if lacking := [name for name in recipe.needs if name not in candidates]:
            needs = f"This method needs {listed(lacking)} among its candidates, and not in --among."
            raise InputError(" ".join([needs, *self.remarks]))
        if len(candidates) > (recipe.most_candidates or len(candidates)):
            raise InputError(f"This method takes at most {recipe.most_candidates} candidates.")
        if recipe.takes_horizon:
            data.check_horizon()
        elif data.horizon:
            raise InputError("This method takes no --horizon. Fit without one, and recalibrate with it.")
        required, optional = ((), candidates) if recipe.takes_gaps else (candidates, ())
        return complete_rows(data, required, population=self.population, optional=(*optional, *recipe.also_reads))


class Trained(NamedTuple):
    """A plan's fit to everyone, with the means to check it."""

    sample: Sample
    people: People
    learned: Learned
    check: Callable[[Fitted], Fitted]
    """Adds the figures that allow for overfitting."""


def complete_rows(
    data: Dataset,
    candidates: Sequence[str],
    *left_out: Problems,
    population: Population = UNDIAGNOSED_ADULTS,
    optional: Sequence[str] = (),
) -> Sample:
    """The rows in the population that have every candidate. What is `optional` may be unknown, but not a bad cell."""
    _check_columns(data, candidates)
    readings = {name: data.predictors[name] for name in (*candidates, *optional)}
    return data.sample(
        *left_out,
        outside(data.predictors, population, "the model will not cover"),
        merged(*(reading.problems for reading in readings.values())),
        {RowNote.UNKNOWN(name=name): np.isnan(readings[name].values) for name in candidates},
    )


def _check_columns(data: Dataset, candidates: Sequence[str]) -> None:
    lacking = [name for name in candidates if not data.predictors.has(name)]
    absent = [lacks_columns(data.predictors.table, "The fit", lacking)] if lacking else []
    check_columns(data.predictors, candidates, ["diabetes"], absent)
    refuse_copies(data.predictors, candidates)


def options_for(recipe: Recipe, given: Mapping[str, object]) -> Options:
    known = recipe.options.__struct_fields__
    try:
        return msgspec.convert({name.replace("-", "_"): x for name, x in given.items()}, recipe.options, strict=False)
    except msgspec.ValidationError as error:
        choices = f"Its options are {listed(known)}." if known else "It has no options."
        raise InputError(f"Invalid option for this method: {error}. {choices}") from None


def narrowed(population: Population, among: Mapping[str, Value], turned_off: Collection[str]) -> Population:
    facts: dict[str, bool | str] = {}
    for name, value in (stated(name, value, "Cannot fit among") for name, value in among.items()):
        if name in MEASURES:
            raise InputError(f"Cannot fit among {name}: --among takes a sex, a race, smoking, or a yes or no.")
        facts[name] = CHOICES[name].levels[int(value)] if name in CHOICES else bool(value)
        if population.among.get(name, facts[name]) != facts[name]:
            raise InputError(f"This method is for {population.only()}, which --among contradicts.")
        if name in turned_off:
            raise InputError(f"Cannot fit among {name}: the setting use_race turns it off.")
    excludes = tuple(name for name in population.excludes if name not in facts)
    return replace(population, among=population.among | facts, excludes=excludes)


def candidates_for(
    data: Dataset,
    recipe: Recipe,
    named: Sequence[str] | None,
    population: Population,
    disease: Disease,
    turned_off: Collection[str],
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The candidates: those named, or else the recipe's that the data has. With remarks on any that were left out."""
    never = {"hba1c", disease, *population.excludes}
    if disease in population.among:
        raise InputError(f"Cannot fit among {disease}: it is the outcome.")
    if named := named or recipe.candidates * recipe.takes_every_candidate:
        candidates, remarks = list(dict.fromkeys(_candidate(text, never) for text in named)), list[str]()
        _check_columns(data, candidates)
    else:
        usual = [name for name in recipe.candidates if name not in never]
        known_for = _KNOWN_FOR_WITH_GAPS if recipe.takes_gaps else _KNOWN_FOR
        candidates, remarks = _available(data, usual, population, known_for)
    remarks += [f"{name} was left out: the settings turn it off." for name in turned_off if name in candidates]
    return tuple(name for name in candidates if name not in (*turned_off, *population.among)), tuple(remarks)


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
    check_columns(table, names)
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
    """The population of the model: the ages that it was fitted on, and the sex if there was only one."""
    ages, population = sample["age"][~np.isnan(sample["age"])], plan.population
    if "sex" in plan.candidates and np.ptp(sex := sample["sex"]) == 0:
        population = replace(population, among=population.among | {"sex": CHOICES["sex"].levels[int(sex[0])]})
    return replace(population, min_age=int(ages.min()), max_age=int(ages.max())) if ages.size else population
