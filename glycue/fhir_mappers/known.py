"""One predictor's value for one patient."""

from typing import Any

from msgspec import Struct

from glycue.fhir_mappers.dates import UNDATED, When
from glycue.predictors.catalogue import MEASURES, PREDICTORS, Value

ENTERED = "entered"
"""The source of a value that a clinician typed in."""


class Known(Struct, frozen=True):
    name: str
    value: Value
    source: tuple[str, ...] = ()
    """Empty for something known to be absent."""
    when: When = UNDATED
    reported_unit: str | None = None
    note: str = ""

    @property
    def is_entered(self) -> bool:
        return ENTERED in self.source

    @property
    def recorded_in(self) -> list[str]:
        return [source for source in self.source if source != ENTERED]

    def show(self) -> str:
        """The value as the record has it, such as "6.1 mmol/L"."""
        return PREDICTORS[self.name].show(self.value, self.reported_unit)

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "unit": MEASURES[self.name].unit if self.name in MEASURES else None,
            "date": self.when.text,
            "note": self.note,
        }
        present = {key: text for key, text in optional.items() if text}
        return {"value": self.value, **present, "source": list(self.source)}
