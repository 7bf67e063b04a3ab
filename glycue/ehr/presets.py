"""What each kind of EHR accepts. None of this has been tested against the vendors' own products."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

EhrName = Literal["standard", "epic", "oracle", "sandbox"]
ORACLE_ISSUER = "https://cds-hooks.cerner.com"
"""The `iss` in the tokens of all of Oracle's customers."""


class Preset(NamedTuple):
    absent_sources: tuple[str, ...] = ()
    takes_count: tuple[str, ...] = (
        "Observation",
        "Condition",
        "MedicationRequest",
        "MedicationStatement",
        "ServiceRequest",
        "Procedure",
    )
    """The searches that ask for large pages."""
    finds_undated: bool = True
    """It takes `date:missing`. Without that, a search by date would hide results that have only their time of issue."""
    selection_behavior: Literal["at-most-one", "any"] | None = None
    """Set where it takes only one."""
    cors_origins: tuple[str, ...] = ()
    order_fields: Mapping[str, Any] = {}
    """What a card's draft order has, beside or in place of the usual."""
    needs_order_codes: bool = False
    """It cannot place an order from a LOINC code."""


# Neither vendor serves MedicationStatement in R4, or is known to search Encounters by HL7's class codes.
_ABSENT_AT_VENDORS = ("medicationStatements", "admissions")
# As in the orders of Epic's CDS Hooks tutorial, which use the categories of a MedicationRequest.
_OUTPATIENT = {
    "system": "http://terminology.hl7.org/CodeSystem/medicationrequest-category",
    "code": "outpatient",
    "display": "Outpatient",
}

PRESETS: dict[EhrName, Preset] = {
    "standard": Preset(),
    # Epic chooses its own page size, and refuses a card with any other selection behavior.
    "epic": Preset(
        _ABSENT_AT_VENDORS,
        takes_count=(),
        finds_undated=False,
        selection_behavior="any",
        order_fields={"intent": "proposal", "category": [{"coding": [_OUTPATIENT]}]},
        needs_order_codes=True,
    ),
    "oracle": Preset(
        _ABSENT_AT_VENDORS, takes_count=("Observation", "MedicationRequest", "ServiceRequest"), finds_undated=False
    ),
    "sandbox": Preset(cors_origins=("https://sandbox.cds-hooks.org",)),
}
