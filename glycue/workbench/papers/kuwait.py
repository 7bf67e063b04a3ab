"""Farran et al. 2013 on NHANES, for diagnosed disease.

Figures are by fivefold cross-validation in 2007-2016, but for those of 2017-2020 and the ADA test. Diabetes is half as
common as in the paper's hospital sample, so the larger class is hard to beat. What differs from the paper:

- There is no family history of hypertension, and the order of the two diagnoses is not used.
- The SVM's kernel formula is not in our copy, so its sigma is taken for gamma.
- It does not say how k-NN's two distances combine, nor give MDR's bands; ours are quarters.
- US races are not its ethnic groups.
- It retries only stage one's errors, which takes the true answer. All our gain is that leak; splitting its own gain
  needs its data.
- Today's ADA test has one cut-off, not the three bands of 2012.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from glycue.models.instances import BANDS
from glycue.models.model import Disease, Model
from glycue.tables.problems import RowNote
from glycue.workbench.data.cohorts import DEVELOPMENT_CYCLES, TEST_CYCLES, nhanes_dataset
from glycue.workbench.data.dataset import Dataset
from glycue.workbench.papers.shipping import Sources, rates, refit, save, summarise, tested_on_nhanes, value
from glycue.workbench.recipes.catalogue import RECIPES
from glycue.workbench.recipes.kuwait import ALONE, BASELINE, COIN, LEAK, LEAKED, METHODS, USABLE, name_of
from glycue.workbench.results import Figure, Fitted, Validation
from glycue.workbench.validation import validate

# The paper's accuracies: the larger class, and then in the order of METHODS.
_QUESTIONS: dict[tuple[Disease, str], str] = {
    ("diabetes", ""): "73.2 / 80.7 / 81.3 / 78.6 / 78.3",
    ("diabetes", "in-hypertension"): "51.1 / 70.9 / 87.4 / 75.6 / 72.1",
    ("hypertension", ""): "63.6 / 82.4 / 82.4 / 80.0 / 80.9",
    ("hypertension", "in-diabetes"): "71.2 / 80.1 / 80.8 / 76.0 / 67.3",
}
_ASIAN = {"diabetes": "67.9 / 84.3 / 84.3 / 81.4 / 83.6", "hypertension": "63.7 / 86.8 / 86.8 / 83.3 / 83.8"}
_TWO_STAGE: dict[tuple[Disease, str], str] = {
    ("diabetes", "svm"): "81.3 / - / 84.9 / -",
    ("diabetes", "knn"): "78.6 / - / 88.2 / -",
    ("hypertension", "svm"): "82.4 / - / 95.3 / -",
    ("hypertension", "knn"): "80.0 / - / 90.3 / -",
}
_BANDS = {
    "diabetes": {"Cases": "12.4 / 28.4 / 59.2", "Others": "70.7 / 20.0 / 9.3"},
    "hypertension": {"Cases": "1.1 / 6.5 / 92.4", "Others": "37.6 / 31.8 / 30.6"},
}
_Surveys = Callable[..., Dataset]
_SHIPPED_METHODS = ("lr", "mdr")
IDS = {f"{name_of(disease, way, form)}-refit": disease for disease, form in _QUESTIONS for way in _SHIPPED_METHODS}
_LIMITS = (
    "It is not the authors' model, and has not been tested in Kuwait. US races stand in for their ethnic groups.",
    "Its cases are people with a diagnosis, so its risk is not the chance that someone without one has the disease.",
    "NHANES has no family history of hypertension, and does not say here which of two diagnoses came first.",
)
_LEAK = (
    "The paper's two stages need the true answer to choose whom to retry, so they cannot lose. Here the usable form "
    "gains nothing, and a coin toss as stage two gains more than any model. So the gain that the paper reports is no "
    "evidence for a second stage; how much of it would remain could be told only from its own data."
)
_LEGEND = (
    "Five figures together are percentages classified rightly: by always the larger class, logistic regression, SVM, "
    "k-NN and MDR. Bands are low, borderline and high."
)


def rebuild(model_id: str, sources: Sources) -> Model:
    return _shipped(model_id.removesuffix("-refit"), IDS[model_id], _surveys(sources))[0].model


def _surveys(sources: Sources) -> _Surveys:
    @cache
    def read(disease: Disease, cycles: tuple[str, ...] = DEVELOPMENT_CYCLES) -> Dataset:
        return nhanes_dataset(sources.nhanes, cycles, cohort=name_of(disease, ""), weighted=False)

    return read


def _shipped(name: str, disease: Disease, surveys: _Surveys) -> tuple[Fitted, Validation]:
    found = refit(name, surveys(disease))
    return found, tested_on_nhanes(found, surveys(disease, TEST_CYCLES), "NHANES 2007-2016", "2017-2020", _LIMITS)


def report(sources: Sources, out: Path) -> list[Figure]:
    surveys, figures, general = _surveys(sources), [], {}
    for (disease, form), theirs in _QUESTIONS.items():
        fits = {method: _written(disease, method, form, surveys, out) for method in METHODS}
        question = f"{disease} {form.replace('-', ' ')}".strip()
        figures.append(Figure(f"{question}: right", theirs, _accuracies(list(fits.values()))))
        ranking = " / ".join(value(found.overall, found.model.id, "c") for found in fits.values())
        figures.append(Figure(f"{question}: C", "0.820 / 0.831 / - / -" * (question == "diabetes"), ranking))
        if not form:
            general[disease] = fits
    for disease, fits in general.items():
        figures += [*_bands(disease, fits["knn"]), *_by_race(disease, fits["lr"], surveys(disease))]
    for (disease, method), theirs in _TWO_STAGE.items():
        found = refit(name_of(disease, method, "two-stage"), surveys(disease))
        save(found, out)
        leak = found.section(LEAK)
        ours = _percentages([leak.by(row)["Right"] for row in (ALONE, USABLE, LEAKED, COIN)])
        figures.append(Figure(f"{disease}, {method}: alone / usable / leak / coin", theirs, ours))
    ada = validate(surveys("diabetes", TEST_CYCLES), [general["diabetes"]["lr"].model, "ada-test"], without=())
    ada.save(out / "ada-test.html")
    figures += [
        Figure(
            "2017-2020: C of logistic regression / ADA test",
            "",
            " / ".join(value(ada.overall, m.id, "c") for m in ada.models),
        ),
        Figure("ADA test, high risk: sensitivity / specificity", "43.9% / 48.9%", rates(ada.overall, "ada-test")),
    ]
    return summarise(out, "Farran et al. 2013", general["diabetes"]["lr"], figures, [_LEGEND, _LEAK, *_LIMITS])


def _written(disease: Disease, method: str, form: str, surveys: _Surveys, out: Path) -> Fitted:
    name = name_of(disease, method, form)
    if method in _SHIPPED_METHODS:
        found, tested = _shipped(name, disease, surveys)
        save(found, out, tested)
    else:
        save(found := refit(name, surveys(disease)), out)
    return found


def _right(found: Fitted, row: str = "this model") -> float:
    return float(found.section("Accuracy").by(row)["Right"])


def _accuracies(fits: list[Fitted]) -> str:
    return _percentages([_right(fits[0], BASELINE), *map(_right, fits)])


def _percentages(shares: list[float]) -> str:
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def _bands(disease: Disease, found: Fitted) -> Iterator[Figure]:
    bands = found.section("The bands")
    for side, theirs in _BANDS[disease].items():
        yield Figure(
            f"{disease}, bands of the {side.lower()}", theirs, _percentages([bands.by(b)[side] for b in BANDS])
        )


def _by_race(disease: Disease, with_race: Fitted, data: Dataset) -> Iterator[Figure]:
    for race in ("asian", "black", "hispanic", "white"):
        population = replace(RECIPES[name_of(disease, "lr")].population, among={"race": race})
        fits = [refit(name_of(disease, method), data, population=population, repeats=10) for method in METHODS]
        yield Figure(
            f"{disease}, {race.capitalize()} adults: right", _ASIAN[disease] * (race == "asian"), _accuracies(fits)
        )
    same_people = data.leaving_out(RowNote.UNKNOWN(name="race"), np.isnan(data.predictors["race"].values))
    without = refit(name_of(disease, "lr"), same_people, without=["race"], repeats=10)
    yield Figure(
        f"{disease}: points lost without race", "6 or more", f"{100 * (_right(with_race) - _right(without)):z.1f}"
    )
