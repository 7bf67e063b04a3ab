"""The errors that Glycue's packages share. Every other error that it defines is under GlycueError too."""


class GlycueError(Exception):
    """The base of every error that Glycue raises on purpose. The message is written for the user."""


class InputError(GlycueError):
    """A record, a request or a data set cannot be read."""


class ModelError(GlycueError):
    """A model is unknown, its file is invalid, or it cannot score these values."""


class SettingsError(GlycueError):
    """The settings are invalid."""


class ExportError(GlycueError):
    """A Bulk FHIR export failed, or is not whole."""


class StoreError(GlycueError):
    """The database cannot be reached or used."""


class MissingExtraError(GlycueError):
    """An optional group of libraries is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"This command needs the {extra} extra. In a clone of Glycue, run: pip install '.[{extra}]'")
