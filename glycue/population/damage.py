"""What can be told of JSON that cannot be read, or has no patient."""

import re
from typing import NamedTuple

from glycue.fhir_mappers.decoding import is_misspelt

PATIENT_IN_TEXT = re.compile(rb"Patient/([A-Za-z0-9._~=+:-]*[A-Za-z0-9])")
_SUBJECT_BY_UUID = re.compile(rb'"(?:subject|patient)"\s*:\s*\{\s*"reference"\s*:\s*"urn:uuid:([0-9A-Za-z-]+)"')
_TYPE_IN_TEXT = re.compile(rb'"resourceType"\s*:\s*"([A-Za-z]+)"')


class Traces(NamedTuple):
    kinds: set[bytes]
    """An empty one stands for any."""
    patients: set[bytes]

    @property
    def may_be_a_diagnosis(self) -> bool:
        return bool(self.kinds & {b"Condition", b"Bundle", b""})


def traces(text: bytes) -> Traces:
    patients = {*PATIENT_IN_TEXT.findall(text), *_SUBJECT_BY_UUID.findall(text)}
    kinds = {b"" if is_misspelt(kind.decode()) else kind for kind in _TYPE_IN_TEXT.findall(text)}
    return Traces(kinds or ({b""} if patients or b'"' in text else set()), patients)


def is_condition(json: bytes) -> bool:
    return b"Condition" in _TYPE_IN_TEXT.findall(json)
