"""Form fields, from the predictor declarations."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from glycue.predictors.catalogue import CHOICES, MEASURES, PREDICTORS, Measure, Predictor, Value
from glycue.predictors.units import RATIO

System = Literal["us", "si"]

_PREFERRED: Mapping[System, tuple[str, ...]] = {"us": ("lb", "in"), "si": ("umol/L", "mmol/L")}
_SI_BY_NAME = {"hemoglobin": "g/L", "mchc": "g/L"}
_ANSWERS = {"yes": True, "no": False}
# A comma before three digits is a decimal in Europe and a thousand in America.
_NUMBER = re.compile(r"\d+([.,]\d{0,2})?|\d*\.\d+|0,\d+", re.ASCII)


@dataclass(frozen=True)
class Field:
    predictor: Predictor
    text: str = ""
    """As it was typed. Blank is unknown, and never "no"."""
    unit: str = ""
    value: Value | None = None
    """In the predictor's own unit."""
    error: str = ""

    @property
    def name(self) -> str:
        return self.predictor.name

    @property
    def cell(self) -> str:
        """Its text, with a point for the decimal mark."""
        return self.text.replace(",", ".")

    @property
    def units(self) -> tuple[str, ...]:
        measure = MEASURES.get(self.name)
        return (measure.unit, *measure.other_units) if measure and measure.unit != RATIO else ()

    @property
    def options(self) -> tuple[str, ...]:
        """The answers to choose from. A number has none."""
        if self.name in MEASURES:
            return ()
        return CHOICES[self.name].levels if self.name in CHOICES else tuple(_ANSWERS)


def read_field(name: str, form: Mapping[str, str], system: System = "us") -> Field:
    """A predictor's field, as it was filled in. A number's unit is `NAME.unit`, or else the usual one in `system`."""
    field = Field(PREDICTORS[name], unicodedata.normalize("NFKC", form.get(name, "")).strip())
    if measure := MEASURES.get(name):
        field = replace(field, unit=form.get(f"{name}.unit") or usual_unit(measure, system))
        return _with_number(field, measure) if field.text else field
    if field.text and field.text not in field.options:
        return replace(field, error=f"Choose one of: {', '.join(field.options)}.")
    return replace(field, value=_ANSWERS.get(field.text, field.text or None))


def usual_system(profile: str) -> System:
    return "us" if profile == "us" else "si"


def usual_unit(measure: Measure, system: System) -> str:
    if system == "si" and measure.name in _SI_BY_NAME:
        return _SI_BY_NAME[measure.name]
    return next((unit for unit in _PREFERRED[system] if unit in measure.other_units), measure.unit)


def _with_number(field: Field, measure: Measure) -> Field:
    if not measure.conversion(field.unit):
        return replace(field, error="Choose one of the units offered.")
    if not _NUMBER.fullmatch(field.text):
        return replace(field, error="Enter a number only, with no unit and no mark between thousands.")
    value = measure.convert(float(field.cell), field.unit)
    if not measure.is_plausible(value):
        low, high = (measure.show(limit, field.unit) for limit in measure.plausible)
        return replace(field, error=f"Enter a value from {low} to {high}.")
    return replace(field, value=value)
