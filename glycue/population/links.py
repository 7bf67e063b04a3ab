"""What a reference names, and the pass that hands each linked resource to its patients."""

from collections.abc import Sequence
from typing import Any

import msgspec
from fsspec import AbstractFileSystem

from glycue.fhir_mappers.decoding import UNREADABLE
from glycue.fhir_mappers.resources import Identifier, Reference, relative
from glycue.population.damage import is_condition
from glycue.population.shuffle import HELD_BYTES, Spiller, Spills, gather
from glycue.population.tally import Tally

OWNER = b"@"
"""An item that starts with it names a patient who has that link."""


def follow_links(work: AbstractFileSystem, paths: Sequence[str], share: range, prefix: str) -> tuple[Spills, Tally]:
    patients, tally, held = Spiller(work, prefix), Tally(), 0
    for link, items in gather(work, paths, share):
        owners = {item[1:].decode() for item in items if item.startswith(OWNER)}
        entries = [item for item in items if not item.startswith(OWNER)]
        if not (owners or link.startswith("Medication/")):
            tally.counts.update({"unplaced": len(entries), "unplaced diagnoses": sum(map(is_condition, entries))})
        for owner in sorted(owners) if entries else ():
            patients.groups[owner] += entries
            if (held := held + sum(map(len, entries))) > HELD_BYTES:
                patients.spill()
                held = 0
    patients.spill()
    return patients.spills, tally


def decoded(json: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(json, type=kind) if json else None
    except UNREADABLE:
        return None


def reference_in(json: bytes) -> Reference:
    return decoded(json, Reference) or Reference()


def patient_in(subject: bytes) -> str | None:
    reference = reference_in(subject).reference
    return id_in(reference, "Patient") if reference and "?" not in reference else None


def id_in(reference: str, kind: str) -> str:
    return relative(reference).removeprefix("urn:uuid:").removeprefix(f"{kind}/")


def token_of(identifier: Identifier) -> str:
    return f"{identifier.system}|{identifier.value}"
