"""The base of everything in a model file. A misspelt key there would change a risk, so none is passed over."""

from msgspec import Struct


class Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


def require(holds: bool, otherwise: str) -> None:
    """For `__post_init__`, where msgspec adds the place in the file to a ValueError."""
    if not holds:
        raise ValueError(otherwise)
