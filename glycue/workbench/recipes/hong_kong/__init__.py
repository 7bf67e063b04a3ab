"""Dong et al. 2022: stepwise logistic regression, and XGBoost, on what is known without a laboratory."""

from functools import partial

from glycue.workbench.data.dataset import PREDICTS
from glycue.workbench.recipes.hong_kong import boosting, stepwise
from glycue.workbench.recipes.recipe import Recipe

_recipe = partial(
    Recipe,
    citation="Dong W, et al. J Diabetes Investig 2022;13(8):1374-1386. doi:10.1111/jdi.13790.",
    candidates=(
        *("age", "sex", "smoking", "alcohol_drinks", "sleep_hours", "vigorous_minutes", "inactive", "fruit_servings"),
        *("sbp", "dbp", "bmi", "waist", "whr"),
    ),
    cohort="hong-kong",
    predicts=f"{PREDICTS} now",
)
RECIPES = {
    "hong-kong-lr": _recipe("Refit of the Hong Kong stepwise logistic model", learn=stepwise.learn),
    "hong-kong-xgb": _recipe("Refit of the Hong Kong XGBoost model", learn=boosting.learn),
}
