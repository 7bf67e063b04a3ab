"""Validating, recalibrating and fitting models on patients whose outcome is known. It needs the `workbench` extra."""

from importlib.util import find_spec

from glycue.errors import MissingExtraError
lazy from glycue.models.registry import save_model
lazy from glycue.workbench.data.cohorts import nhanes_dataset
lazy from glycue.workbench.data.tables import read_dataset
lazy from glycue.workbench.fitting.run import fit
lazy from glycue.workbench.recalibration import recalibrate
lazy from glycue.workbench.validation import validate

__all__ = ["fit", "nhanes_dataset", "read_dataset", "recalibrate", "save_model", "validate"]

if not all(map(find_spec, ("matplotlib", "pandas", "pyagrum", "sklearn", "xgboost"))):
    raise MissingExtraError("workbench")
