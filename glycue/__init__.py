"""Glycue finds undiagnosed prediabetes and diabetes in FHIR records."""

from typing import TYPE_CHECKING

from glycue.errors import GlycueError, InputError, ModelError, SettingsError
from glycue.lazy import lazy_names

if TYPE_CHECKING:
    from glycue.api import assess
    from glycue.models.registry import load_model
    from glycue.screening.assessment import Assessment, Decision
    from glycue.settings import Settings, load_settings
    from glycue.table_api import match_columns, score

__all__ = [
    "Assessment",
    "Decision",
    "GlycueError",
    "InputError",
    "ModelError",
    "Settings",
    "SettingsError",
    "assess",
    "load_model",
    "load_settings",
    "match_columns",
    "score",
]

# Loaded on first use, so that `glycue --help` does not wait for NumPy and pydantic.
_HOMES = {
    "assess": "glycue.api",
    "match_columns": "glycue.table_api",
    "score": "glycue.table_api",
    "load_model": "glycue.models.registry",
    "Assessment": "glycue.screening.assessment",
    "Decision": "glycue.screening.assessment",
    "Settings": "glycue.settings",
    "load_settings": "glycue.settings",
}
__getattr__ = lazy_names(__name__, _HOMES)
