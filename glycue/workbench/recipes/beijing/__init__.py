"""Luo et al. 2014: clusters, a logistic model in each, a relative risk, and four grades."""

from glycue.models.clusters import GLUCOSE
from glycue.models.complete import MOST_INPUTS
from glycue.models.population import Population
from glycue.workbench.recipes.beijing.grading import CRITERIA, Criteria, learn
from glycue.workbench.recipes.recipe import Recipe

RECIPES = {
    "beijing-clusters": Recipe(
        "Refit of the Beijing cluster model",
        "Luo S, et al. PLoS One 2014;9(8):e104046. doi:10.1371/journal.pone.0104046.",
        learn,
        ("age", "sex", "bmi", "waist", "sbp", "dbp", "total_cholesterol", "hdl", "triglycerides", "family_history"),
        cohort="beijing",
        predicts="diabetes now, counting diagnosed cases",
        options=Criteria,
        population=Population(18, with_diabetes=True),
        needs=("age", "sex"),
        also_reads=(GLUCOSE, *CRITERIA),
        most_candidates=MOST_INPUTS,
        limits=(
            "The paper gives the three grading criteria for its first cluster only. Here they serve for all.",
            "A raised relative risk with no criterion met is graded low; the paper does not say.",
            "The relative risk is against one's own cluster, so it and the grade can drop when a worse value moves a "
            "patient into a sicker cluster.",
        ),
    )
}
