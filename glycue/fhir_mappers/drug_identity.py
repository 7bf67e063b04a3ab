"""Which drug a prescription or a statement is for."""

import re
from typing import NamedTuple

import msgspec

from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.record import Record
from glycue.fhir_mappers.resources import CodeableConcept, Medication, MedicationUse, each
from glycue.fhir_mappers.terminology import DRUG_NAME, CodeTable, is_standard

_WORD = re.compile(r"[a-z]+")
_NOT_INSULIN = re.compile(
    r"non-?insulin|insulin[- ]like|insulin (?:u-?\d+ )?(?:syringe|needle|pen needle)|needle, insulin"
)
_LONGEST_NAME = 200
_NONE = frozenset[str]()


class Identity(NamedTuple):
    by_code: frozenset[str] = _NONE
    by_name: frozenset[str] = _NONE
    name: str = ""
    has_standard_code: bool = False

    @property
    def classes(self) -> frozenset[str]:
        """Whole words of the name count only for products newer than the value sets."""
        return self.by_code or self.by_name

    @property
    def is_known(self) -> bool:
        return bool(self.name) or self.has_standard_code

    def joined(self, other: "Identity") -> "Identity":
        return Identity(
            self.by_code | other.by_code,
            self.by_name | other.by_name,
            self.name or other.name,
            self.has_standard_code or other.has_standard_code,
        )


class Identities:
    def __init__(self, record: Record, table: CodeTable) -> None:
        self._record, self._table = record, table
        # Many prescriptions can share one Medication.
        self._shared: dict[int, Identity] = {}

    def of(self, use: MedicationUse) -> Identity:
        found = self._of_concept(use.medication_codeable_concept)
        if reference := use.medication_reference:
            found = found.joined(self._of_target(use, reference.reference or ""))
            found = found.joined(self._of_concept(CodeableConcept(text=reference.display)))
        return found

    def _of_target(self, use: MedicationUse, target: str) -> Identity:
        if target.startswith("#"):
            return self._of_medication(_contained(use, target[1:]))
        if id(medication := self._record.find(Medication, target)) not in self._shared:
            self._shared[id(medication)] = self._of_medication(medication)
        return self._shared[id(medication)]

    def _of_medication(self, medication: Medication | None) -> Identity:
        found = self._of_concept(medication.code if medication else None)
        for part in each(medication.ingredient) if medication else ():
            found = found.joined(self._of_concept(part.item_codeable_concept))
        return found

    def _of_concept(self, concept: CodeableConcept | None) -> Identity:
        names = [name[:_LONGEST_NAME] for name in concept.names()] if concept else []
        by_code = self._table.match(concept)
        words = () if by_code or not names else _WORD.findall(_NOT_INSULIN.sub("", " ".join(names).lower()))
        by_name = _NONE.union(*[self._table.lookup(DRUG_NAME, word) for word in set(words)])
        return Identity(by_code, by_name, names[0] if names else "", is_standard(concept))


def _contained(use: MedicationUse, contained_id: str) -> Medication | None:
    for json in use.contained or ():
        try:
            medication = msgspec.json.decode(json, type=Medication)
        except UNREADABLE:
            continue
        if medication.id == contained_id:
            return medication
    return None
