"""Wang et al. 2022: a Bayesian network for new diabetes, learned from records with gaps."""

from glycue.models.network import MOST_NODES
from glycue.models.population import Population
from glycue.workbench.recipes.guangzhou.learning import Lists, learn
from glycue.workbench.recipes.recipe import Recipe

RECIPES = {
    "guangzhou-bn": Recipe(
        "Refit of the Guangzhou Bayesian network",
        "Wang Y, et al. Front Endocrinol 2022;13:916851. doi:10.3389/fendo.2022.916851.",
        learn,
        (
            *("age", "sex", "family_history", "smoking", "alcohol_drinks", "inactive", "bmi", "waist", "whr"),
            *("hypertension", "sbp", "dbp", "cardiovascular_disease", "triglycerides", "hdl", "ldl", "fasting_glucose"),
        ),
        cohort=None,
        predicts="diabetes during follow-up",
        options=Lists,
        population=Population(18, below={"fasting_glucose": 126}),
        most_candidates=MOST_NODES,
        also_reads=("sex",),
        takes_gaps=True,
        takes_horizon=True,
        limits=(
            "An arc shows dependence in these data, and not cause.",
            "A gap is taken to say nothing of the value, beyond what the known values say.",
        ),
    )
}
