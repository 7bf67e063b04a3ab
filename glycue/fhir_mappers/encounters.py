"""The encounter in which a hook is called."""

from collections.abc import Collection

from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Encounter
from glycue.fhir_mappers.sources import ADMISSION_CLASSES

ENCOUNTER, ENCOUNTER_TEMPLATE = "encounter", "Encounter/{{context.encounterId}}"
_ACUTE_CLASSES = (*ADMISSION_CLASSES, "EMER")


def is_acute(record: Record, reference: str | None) -> bool:
    """Whether it is known to be an admission or an emergency."""
    encounter = record.find(Encounter, reference)
    return bool(encounter and encounter.setting and encounter.setting.code in _ACUTE_CLASSES)


def unread_encounter(record: Record, prefetched: Collection[str], reference: str | None) -> list[str]:
    """Its reference, if it is still to be fetched."""
    return [reference] if reference and ENCOUNTER not in prefetched and not record.find(Encounter, reference) else []
