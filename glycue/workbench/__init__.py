"""Validating, recalibrating and fitting models on patients whose outcome is known. It needs the `workbench` extra."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from glycue.errors import MissingExtraError
from glycue.lazy import lazy_names

if TYPE_CHECKING:
    from glycue.models.registry import save_model
    from glycue.workbench.data.cohorts import nhanes_dataset
    from glycue.workbench.data.tables import read_dataset
    from glycue.workbench.fitting.run import fit
    from glycue.workbench.recalibration import recalibrate
    from glycue.workbench.validation import validate

__all__ = ["fit", "nhanes_dataset", "read_dataset", "recalibrate", "save_model", "validate"]

if not all(map(find_spec, ("matplotlib", "pandas", "pyagrum", "sklearn", "xgboost"))):
    raise MissingExtraError("workbench")

# Loaded on first use, so that validating does not wait for scikit-learn.
_HOMES = {
    "save_model": "glycue.models.registry",
    "nhanes_dataset": "glycue.workbench.data.cohorts",
    "read_dataset": "glycue.workbench.data.tables",
    "fit": "glycue.workbench.fitting.run",
    "recalibrate": "glycue.workbench.recalibration",
    "validate": "glycue.workbench.validation",
}
__getattr__ = lazy_names(__name__, _HOMES)
