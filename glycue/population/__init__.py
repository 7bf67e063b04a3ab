"""Screening a whole population, by the hook's own rules and model. It needs the `population` extra."""

from importlib.util import find_spec

from glycue.errors import MissingExtraError

if not all(map(find_spec, ("dask", "distributed", "duckdb", "fsspec"))):
    raise MissingExtraError("population")
