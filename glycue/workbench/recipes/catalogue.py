"""Every recipe, by name."""

from glycue.errors import InputError
from glycue.workbench.recipes import beijing, casacchia, guangzhou, hong_kong, kuwait
from glycue.workbench.recipes.recipe import Recipe

RECIPES = casacchia.RECIPES | hong_kong.RECIPES | beijing.RECIPES | guangzhou.RECIPES | kuwait.RECIPES
_NAMED_IN_ERRORS = (
    *(*casacchia.METHODS, *hong_kong.RECIPES, *beijing.RECIPES, *guangzhou.RECIPES),
    *(kuwait.name_of("diabetes", method) for method in kuwait.METHODS),
    "and the other Kuwait forms in docs/recipes.md",
)


def recipe_named(method: str) -> Recipe:
    """The recipe of this name, or that of the built-in refit with this id."""
    if recipe := RECIPES.get(method) or RECIPES.get(method.removesuffix("-refit")):
        return recipe
    raise InputError(f"There is no recipe or method {method}. Choose from: {', '.join(_NAMED_IN_ERRORS)}.")
