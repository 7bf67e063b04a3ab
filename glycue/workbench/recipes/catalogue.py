"""Every recipe, by name."""

from glycue.workbench.recipes import beijing, guangzhou, hong_kong, kuwait

RECIPES = hong_kong.RECIPES | beijing.RECIPES | guangzhou.RECIPES | kuwait.RECIPES
NAMES = (
    *hong_kong.RECIPES,
    *beijing.RECIPES,
    *guangzhou.RECIPES,
    *(kuwait.name_of("diabetes", method) for method in kuwait.METHODS),
    "and the other Kuwait forms in docs/recipes.md",
)
