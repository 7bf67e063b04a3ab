"""What a reference points to."""

from urllib.parse import unquote

from glycue.fhir_mappers.resources import Patient, Reference, each

LONGEST_ADDRESS = 2000


def relative(reference: str) -> str:
    """Type/id, without the server's address or a version. Other forms, such as urn:uuid:, are unchanged."""
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])


class Subject:
    """The ways in which a resource can name one patient."""

    def __init__(self, patient_id: str, patient: Patient | None, full_urls: set[str]) -> None:
        identifiers = each(patient.identifier) if patient else ()
        self._identifiers = {(known.system, known.value) for known in identifiers}
        self._references = {
            patient_id,
            *full_urls,
            f"Patient/{patient_id}",
            f"urn:uuid:{patient_id}",
            *(f"Patient?identifier={system}|{value}" for system, value in self._identifiers),
        }

    def is_someone_else(self, subject: Reference | None) -> bool:
        if subject is None:
            return False
        if reference := subject.reference:
            known = self._references
            return not (reference in known or relative(reference) in known or unquote(reference) in known)
        named = subject.identifier
        return named is not None and (named.system, named.value) not in self._identifiers
