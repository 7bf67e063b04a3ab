"""Unit spellings as records hold them, and the conversions between units."""

import re
import unicodedata
from math import floor
from typing import NamedTuple

RATIO = "ratio"

# Each key is how Glycue writes the unit. Case, spaces and UCUM {annotations} do not matter.
_OTHER_SPELLINGS = {
    "mg/dL": ["mg%", "mg/100mL"],
    "mmol/L": ["mM/L"],
    "umol/L": ["mcmol/L", "micromol/L"],
    "g/dL": ["gm/dL", "g%"],
    "g/L": [],
    "%": [
        "percent",
        "% of total Hgb",
        "% total Hgb",
        "% of Hb",
        "% of total hemoglobin",
        "% Hgb",
        "% Hb",
        "% A1c",
        "% NGSP",
    ],
    "mmol/mol": ["mmol/mol Hb"],
    "years": ["a", "y", "yr", "yrs", "year"],
    "kg": ["kgs", "kilogram", "kilograms"],
    "g": ["gram", "grams"],
    "lb": ["[lb_av]", "lbs", "pound", "pounds"],
    "oz": ["[oz_av]", "ounces"],
    "cm": ["centimeters", "centimetres"],
    "m": ["meters", "metres"],
    "in": ["[in_i]", "[in_us]", "inch", "inches"],
    "kg/m2": ["kg/m^2", "kg/sq m", "kg.m-2"],
    "mmHg": ["mm[Hg]"],
    # Laboratories shorten the unit of an indexed eGFR to mL/min; the code says that it is indexed.
    "mL/min/1.73m2": ["mL/min/{1.73_m2}", "mL/min/1.73m^2", "mL/min/1.73", "mL/min/1.73 sq m", "mL/min"],
    "U/L": ["IU/L", "[IU]/L", "units/L", "unit/L"],
    "fL": ["um3"],
    "pg": ["uug", "pg/cell"],
    "fmol": [],
    # 10^9/L is the same amount. NFKC turns a superscript power into a plain digit: 103/uL, 109/L.
    "10^3/uL": [
        *("10*3/uL", "10E3/uL", "x10E3/uL", "x10^3/uL", "103/uL", "K/uL", "K/mm3", "10*3/mm3", "Thousand/uL"),
        *("x10(3)/uL", "x10(3)/mcL", "x10*3/uL", "10^3/mcL", "K/mcL", "K/cumm", "thou/uL", "10^3/mm3", "/nL"),
        *("10*9/L", "10^9/L", "x10*9/L", "x10^9/L", "109/L", "x109/L", "10X9cells/L"),
    ],
    "/uL": ["cells/uL", "/mm3", "/mcL", "10*6/L"],
    "h/day": ["h", "h/d", "hr", "hours"],
    "min": ["minutes"],
    "min/day": ["min/d"],
    "min/week": ["min/wk"],
    "/day": ["/d", "# per day", "servings/day", "drinks/day"],
    "/week": ["/wk", "servings/week", "drinks/week"],
    "/month": ["/mo", "servings/month"],
    RATIO: ["1", "{ratio}"],
}
_LONGEST_SPELLING = 200
_REMARK = re.compile(r"\{[^{}]*\}|\(calc\)|\s")


def _plain(spelling: str) -> str:
    folded = unicodedata.normalize("NFKC", spelling).casefold().replace("μ", "u")
    return _REMARK.sub("", folded).removesuffix("/")


SPELLINGS = {spelling: unit for unit, others in _OTHER_SPELLINGS.items() for spelling in (unit, *others)}
_BY_PLAIN = {plain: unit for spelling, unit in SPELLINGS.items() if (plain := _plain(spelling))}


def unit_named(spelling: str) -> str | None:
    """Glycue's name for the unit, or None if the spelling is unknown."""
    if len(spelling) > _LONGEST_SPELLING:
        return None
    return SPELLINGS.get(spelling) or _BY_PLAIN.get(_plain(spelling))


class Conversion(NamedTuple):
    """From another unit to a predictor's own: factor × value + offset."""

    factor: float
    offset: float = 0.0


SAME = Conversion(1.0)
GLUCOSE = {"mmol/L": Conversion(18.016), "g/L": Conversion(100)}
CHOLESTEROL = {"mmol/L": Conversion(38.67), "g/L": Conversion(100)}
TRIGLYCERIDES = {"mmol/L": Conversion(88.57), "g/L": Conversion(100)}
CREATININE = {"umol/L": Conversion(1 / 88.4), "mmol/L": Conversion(1000 / 88.4)}
HBA1C = {"mmol/mol": Conversion(0.09148, 2.152)}
HEMOGLOBIN = {"g/L": Conversion(0.1), "mmol/L": Conversion(1 / 0.6206)}
CELL_COUNT = {"/uL": Conversion(0.001)}
LENGTH = {"m": Conversion(100), "in": Conversion(2.54)}
MASS = {"g": Conversion(0.001), "lb": Conversion(0.45359237), "oz": Conversion(0.028349523125)}


def amount(number: float, unit: str, *, exact: bool = False) -> str:
    """A number as a clinician writes it, with its unit. `exact` never rounds up to a cut-off: 125.6 is not 126."""
    digits = f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"
    if exact:
        digits = f"{floor(round(number * 100, 6)) / 100:g}"
    if unit in {"%", "mmol/L"} and "." not in digits:
        digits += ".0"
    return digits + {"%": "%", RATIO: ""}.get(unit, f" {unit}")
