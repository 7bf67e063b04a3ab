"""Glycue finds undiagnosed prediabetes and diabetes in FHIR records."""

from glycue.errors import GlycueError, InputError, ModelError, SettingsError
lazy from glycue.api import assess
lazy from glycue.models.registry import load_model
lazy from glycue.screening.assessment import Assessment, Decision
lazy from glycue.settings import Settings, load_settings
lazy from glycue.table_api import match_columns, score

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
