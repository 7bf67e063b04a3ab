"""Every error that Glycue raises on purpose.

GlycueError
    InputError      a record, a request or a data set cannot be read
    ModelError      a model is unknown, its file is invalid, or it cannot score these values
    SettingsError   the settings are invalid
    ExportError     a Bulk FHIR export failed, or is not whole
    StoreError      the database cannot be reached or used
    MissingExtraError  an optional group of libraries is not installed
"""


class GlycueError(Exception):
    """The message is written for the user."""


class InputError(GlycueError):
    pass


class ModelError(GlycueError):
    pass


class SettingsError(GlycueError):
    pass


class ExportError(GlycueError):
    pass


class StoreError(GlycueError):
    pass


class MissingExtraError(GlycueError):
    def __init__(self, extra: str) -> None:
        super().__init__(f"This command needs the {extra} extra. In a clone of Glycue, run: pip install '.[{extra}]'")
