"""The encounter in which a hook is called."""

from collections.abc import Collection, Mapping

from msgspec import Raw

from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import Encounter
from glycue.fhir_mappers.sources import ADMISSION_CLASSES

ENCOUNTER, ENCOUNTER_TEMPLATE = "encounter", "Encounter/{{context.encounterId}}"
_ACUTE_CLASSES = (*ADMISSION_CLASSES, "EMER")


def is_acute(record: Record, prefetch: Mapping[str, Raw], reference: str | None) -> bool:
    """Whether it is known to be an admission or an emergency."""
    if not (encounter := record.find(Encounter, reference)) and ENCOUNTER in prefetch:
        # An EHR can have one id for it in the context, and another in FHIR.
        own = Record()
        if own.add(prefetch[ENCOUNTER]).about == "Encounter":
            encounter = next(own.resources(Encounter), None)
    return bool(encounter and encounter.setting and encounter.setting.code in _ACUTE_CLASSES)


def unread_encounter(record: Record, prefetched: Collection[str], reference: str | None) -> list[str]:
    """Its reference, if it is still to be fetched."""
    return [reference] if reference and ENCOUNTER not in prefetched and not record.find(Encounter, reference) else []
