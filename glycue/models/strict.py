"""The base of everything in a model file. A misspelt key there would change a risk, so none is passed over."""

from collections.abc import Mapping

from msgspec import Struct

from glycue.predictors.catalogue import MEASURES


class Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


def require(holds: bool, otherwise: str) -> None:
    """For `__post_init__`, where msgspec adds the place in the file to a ValueError."""
    if not holds:
        raise ValueError(otherwise)


def require_plausible(limits: Mapping[str, float]) -> None:
    """Of values that a site may edit, and might write in another unit."""
    for name, limit in limits.items():
        require(name in MEASURES, f"{name} is not a measure")
        require(MEASURES[name].is_plausible(limit), f"{limit:g} is no plausible {name} in {MEASURES[name].unit}")
