"""A caller of the library needs to catch only GlycueError."""

from importlib import import_module
from pkgutil import walk_packages

import glycue


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


def test_every_error_that_glycue_defines_is_a_glycue_error():
    for module in walk_packages(glycue.__path__, "glycue."):
        if module.name != "glycue.__main__":
            import_module(module.name)
    ours = {error for error in descendants(BaseException) if error.__module__.startswith("glycue.")}
    assert {"FetchError", "BadCellError", "RefusedError"} <= {error.__name__ for error in ours}
    assert [error for error in ours if not issubclass(error, glycue.GlycueError)] == []
