"""How each of Glycue's refits is made from NHANES."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from glycue.errors import ModelError
from glycue.models.model import FORMAT, Model, ModelCard, Population
from glycue.models.protocol import Column
from glycue.workbench.cohorts import (
    DEVELOPMENT_CYCLES,
    TEST_CYCLES,
    casacchia_cohort,
    meets_uspstf,
    screening_cohort,
)
from glycue.workbench.metrics import measure
from glycue.workbench.nhanes import TOP_AGE, load_nhanes
from glycue.workbench.splines import columns_of, fit_splines


@dataclass(frozen=True)
class Recipe:
    name: str
    citation: str
    inputs: tuple[str, ...]
    weighted: bool
    """Whether the fit and its test use the survey's weights."""
    test_cohort: Callable[[pd.DataFrame], pd.DataFrame]
    tested_on: str
    limits: tuple[str, ...]


RECIPES = {
    "wells-refit": Recipe(
        name="Refit of the Wells model",
        citation=(
            "Wells BJ, et al. JMIR Med Inform 2018;6(4):e10780, as described in Casacchia NJ, et al. "
            "BMC Med Inform Decis Mak 2024;24:387. Only the form is theirs: their coefficients were not available."
        ),
        inputs=("age", "bmi", "glucose", "race", "non_hdl", "total_cholesterol", "egfr", "smoking"),
        weighted=False,
        test_cohort=casacchia_cohort,
        tested_on="fasting US adults",
        limits=(
            "The paper's C of 0.787 on nearly the same people is not like for like: its coefficients came from one "
            "hospital's records, and these come from earlier years of the same survey.",
            "The test cohort was fasting, which may flatter the model beside its use on random glucose.",
            "Race is an input. It is read from the record and never guessed; without it the next model is used.",
        ),
    ),
    # With no race among its inputs, this one needs the weights to undo the survey's oversampling.
    "age-sex-bmi-refit": Recipe(
        name="Refit on age, sex and BMI",
        citation="Glycue's own fit; it follows no published model.",
        inputs=("age", "sex", "bmi"),
        weighted=True,
        test_cohort=screening_cohort,
        tested_on="US adults",
        limits=(
            "It is the fallback for charts without laboratory results, and is far weaker than a model with them.",
            "It is calibrated to US adults as a whole, and so underestimates the risk of Asian and Black patients.",
        ),
    ),
}
_SHARED_LIMITS = (
    "It was fitted on a US survey, not on health records, and has had no prospective trial.",
    f"NHANES records every age above {TOP_AGE} as {TOP_AGE}.",
)


def fit(model_id: str, nhanes: Path) -> Model:
    """Fit on 2007-2016, and only then measure on 2017-2020."""
    if not (recipe := RECIPES.get(model_id)):
        raise ModelError(f"There is no recipe for {model_id}. The recipes are: {', '.join(RECIPES)}.")
    people = screening_cohort(load_nhanes(nhanes, DEVELOPMENT_CYCLES)).dropna(subset=list(recipe.inputs))
    columns = columns_of(people, recipe.inputs)
    parameters = fit_splines(columns, _outcome(people), _weights(people, recipe))
    threshold = _uspstf_threshold(people, parameters.risk(columns))

    tested = recipe.test_cohort(load_nhanes(nhanes, TEST_CYCLES)).dropna(subset=list(recipe.inputs))
    risk = parameters.risk(columns_of(tested, recipe.inputs))
    found = measure(_outcome(tested), risk, threshold, _weights(tested, recipe))
    weighting = "survey-weighted" if recipe.weighted else "unweighted"
    card = ModelCard(
        name=recipe.name,
        origin="refit",
        predicts="undiagnosed prediabetes or diabetes",
        outcome="HbA1c of 5.7% or more now.",
        citation=recipe.citation,
        method=(
            f"Logistic regression on complete cases, {weighting}, with a restricted cubic spline for each measure "
            "(knots at the 10th, 50th and 90th centiles). Contributions are measured from the medians."
        ),
        development=(
            f"{len(people):,} adults in NHANES 2007-2016 who were not pregnant and had never been told of, or "
            f"treated for, diabetes or prediabetes. {people['outcome'].mean():.1%} had the outcome."
        ),
        validation=(
            f"Fitted on NHANES 2007-2016; C {found.c:.3f} (95% CI {found.c_interval[0]:.3f} to "
            f"{found.c_interval[1]:.3f}) and observed/expected {found.observed_over_expected:.2f} "
            f"in {len(tested):,} {recipe.tested_on} of NHANES 2017-2020, {weighting}."
        ),
        threshold=(
            "It tests as many adults of 2007-2016 as the USPSTF rule would. In the test cohort: "
            f"sensitivity {found.sensitivity:.1%}, specificity {found.specificity:.1%}."
        ),
        limits=(*recipe.limits, _calibration_by_race(tested, risk, recipe), *_SHARED_LIMITS),
    )
    return Model(FORMAT, model_id, threshold, Population(18, TOP_AGE, ("prediabetes",)), card, parameters)


def _calibration_by_race(tested: pd.DataFrame, risk: Column, recipe: Recipe) -> str:
    weights = _weights(tested, recipe)
    cases = pd.DataFrame({"observed": _outcome(tested) * weights, "expected": risk * weights}, index=tested.index)
    totals = cases.groupby(tested["race"]).sum()
    ratios = (
        f"{str(race).capitalize()} {ratio:.2f}" for race, ratio in (totals["observed"] / totals["expected"]).items()
    )
    return f"Observed/expected by race in the test cohort (above 1 is an underestimate): {', '.join(ratios)}."


def _outcome(people: pd.DataFrame) -> Column:
    return people["outcome"].to_numpy(dtype=float)


def _weights(people: pd.DataFrame, recipe: Recipe) -> Column:
    return people["exam_weight"].to_numpy(dtype=float) if recipe.weighted else np.ones(len(people))


def _uspstf_threshold(people: pd.DataFrame, risk: Column) -> float:
    """The risk above which lie as many US adults as the USPSTF would screen."""
    weights = people["exam_weight"].to_numpy()
    share = np.average(meets_uspstf(people), weights=weights)
    return round(float(np.quantile(risk, 1 - share, weights=weights, method="inverted_cdf")), 2)
