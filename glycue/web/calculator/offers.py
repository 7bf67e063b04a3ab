"""The models on offer, as this site has set them up."""

from dataclasses import dataclass

from glycue.models.model import Model
from glycue.models.registry import built_in_ids, load_model
from glycue.predictors.catalogue import PREDICTORS
from glycue.screening.policy import Policy
from glycue.settings import Settings, with_site_threshold

_WITHOUT_ACCURACY = {"ada-criteria", "ada-test", "cambridge", "findrisc", "guangzhou-bn", "ncdrs", "uspstf"}
"""The built-in models whose cards give no sensitivity or specificity."""


@dataclass(frozen=True)
class Offer:
    """A model as this site offers it."""

    model: Model
    policy: Policy
    threshold: float
    """The site's, where it has set one. The model keeps its own, of which its card speaks."""

    @property
    def group(self) -> str:
        if self.model in self.policy.models_in_use:
            return "Used at this site"
        return "Published scores and rules" if self.model.is_comparator else f"Other models of {self.model.disease}"

    @property
    def states_accuracy(self) -> bool:
        """Whether its card may have figures for its own threshold. Every card that the workbench writes has them."""
        return self.model.id not in _WITHOUT_ACCURACY

    @property
    def required(self) -> set[str]:
        return {*self.model.estimator.required, *self.model.population.among}

    @property
    def obstacle(self) -> str:
        needed = ", ".join(PREDICTORS[name].label for name in self.required & self.policy.unused)
        return needed and f"This model needs {needed}, which this site does not use. Choose another model."


def offers(policy: Policy, settings: Settings) -> dict[str, Offer]:
    """The models on offer by id, in groups. The site's own come first, and replace a built-in of the same id."""
    found: dict[str, Offer] = {}
    built_in = sorted(map(load_model, built_in_ids()), key=lambda model: (model.is_comparator, model.disease))
    for model in (*policy.models_in_use, *built_in):
        found.setdefault(model.id, Offer(model, policy, with_site_threshold(model, settings).threshold))
    return found
