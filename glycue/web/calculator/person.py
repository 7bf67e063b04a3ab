"""The page for one person, and the blank table that has the same fields."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from typing import Any

from glycue.web.calculator.form import Form, without_idle_units
from glycue.web.calculator.offers import Offer
from glycue.web.calculator.result import calculate, in_diabetic_range
from glycue.web.fields import System


def view(offer: Offer, typed: Mapping[str, str], system: System) -> dict[str, Any]:
    """`typed` has the name of the button that was pressed."""
    form = Form(offer, without_idle_units(typed) if "units" in typed else typed, system)
    outcome = calculate(form) if "calculate" in typed else None
    return {"form": form, "outcome": outcome, "diabetic": in_diabetic_range(form)}


def blank_table(offer: Offer, system: System) -> bytes:
    """The BOM has Excel save it as UTF-8 again."""
    return BOM_UTF8 + f"{','.join(['id', *Form(offer, {}, system).row])}\r\n".encode()
