"""Casacchia et al. 2024: logistic regression with splines, stepdown or LASSO, and the two forms of the Wells model."""

from functools import partial

from glycue.predictors.catalogue import EARLIER_RESULTS, PREDICTORS
from glycue.workbench.data.dataset import PREDICTS
from glycue.workbench.learners.lasso import lasso
from glycue.workbench.learners.regression import RegressionMethod, full_model, stepdown
from glycue.workbench.recipes.recipe import Recipe

CITATION = "Casacchia NJ, et al. BMC Med Inform Decis Mak 2024;24:387."
_SPLINES = "with a restricted cubic spline for each measure (knots at the 10th, 50th and 90th centiles)"
_LASSO = "with linear terms, by LASSO at the one-standard-error penalty of tenfold cross-validation"
METHODS = {
    method.name: method
    for method in (
        RegressionMethod("splines", full_model, True, _SPLINES),
        RegressionMethod("stepdown", stepdown, True, f"{_SPLINES}, approximated by stepdown to an R2 of 0.95"),
        RegressionMethod("lasso", lasso, False, _LASSO),
    )
}
_WELLS = ("age", "bmi", "glucose", "race", "non_hdl", "total_cholesterol", "egfr", "smoking")
_MORE = ("sex", "sbp", "dbp", "triglycerides", "hypertension", "cardiovascular_disease", "antihypertensive", "steroids")
FORMS = {"wells-refit": (METHODS["splines"], _WELLS), "wells-lasso-refit": (METHODS["lasso"], _WELLS + _MORE)}

_recipe = partial(
    Recipe, "Local refit", CITATION, cohort="screening", predicts=PREDICTS, disease=None, takes_horizon=True
)
_ANY = tuple(name for name in PREDICTORS if name not in ("diabetes", *EARLIER_RESULTS))
RECIPES = {name: _recipe(method, _ANY) for name, method in METHODS.items()} | {
    name: _recipe(*form, takes_every_candidate=True) for name, form in FORMS.items()
}
