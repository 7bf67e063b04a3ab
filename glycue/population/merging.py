"""Records that the EHR has merged. Some EHRs leave the resources under the id that was retired."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from fsspec import AbstractFileSystem
from msgspec import Raw, Struct

from glycue.fhir_mappers.decoding import decode_outline
from glycue.fhir_mappers.resources import Reference
from glycue.population.shuffle import Spiller, Spills, gather


class PatientLink(Struct):
    other: Reference
    type: str


def survivors(replaced: Mapping[str, str]) -> dict[str, str]:
    """The last of each chain. Records that replace each other in a ring all stand."""
    found = {}
    for retired, successor in replaced.items():
        seen, last = {retired}, successor
        while last in replaced and last not in seen:
            seen.add(last)
            last = replaced[last]
        if last not in seen:
            found[retired] = last
    return found


def merge(
    work: AbstractFileSystem, paths: Sequence[str], share: range, survivor_of: Mapping[str, str], prefix: str
) -> Spills:
    patients = Spiller(work, prefix)
    for patient, items in gather(work, paths, share):
        if survivor := survivor_of.get(patient):
            patients.groups[survivor] += _handed_over(items, survivor)
    patients.spill()
    return patients.spills


def _handed_over(items: list[bytes], survivor: str) -> Iterator[bytes]:
    for item in items:
        if not item.startswith(b"{"):
            yield item
        elif decode_outline(resource := decode_outline(item).resource).resource_type != "Patient":
            fields: dict[str, Any] = msgspec.json.decode(resource, type=dict[str, Raw])
            theirs = {name: {"reference": f"Patient/{survivor}"} for name in ("subject", "patient") if name in fields}
            yield msgspec.json.encode({"resource": fields | theirs})
