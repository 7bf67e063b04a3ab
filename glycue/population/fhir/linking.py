"""Bringing each patient's resources together, through files, so that no worker holds much at once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
import pyarrow as pa
from fsspec import AbstractFileSystem
from numpy.typing import NDArray

from glycue.fhir_mappers.decoding import UNREADABLE, Json, is_misspelt
from glycue.fhir_mappers.resources import Identifier, Reference, id_in
from glycue.population.assessing import RunTally
from glycue.population.fhir.identities import are_several_people, count_repeats

BUCKETS = 4096
SHARE_BYTES = 24 * 2**20
"""The most that one task takes on, unless a single bucket is larger."""
HELD_BYTES = 96 * 2**20
"""The most that is held before a spill."""
_CODEC, _SIZE = pa.Codec("lz4_raw"), 8

Groups = dict[str, list[bytes]]
_decode = msgspec.msgpack.Decoder(Groups).decode
OWNER = b"@"
"""An item that starts with it names a patient who has that link."""
HAS = b"+"
"""An item that starts with it names a type of which the patient has some resource, even if none was kept."""
PATIENTS_WITH_ID, IDS_OF_TYPE = "\0Patient/", "\0ids/"
"""How the links start that only bring together what is to be compared."""
PATIENT_IN_TEXT = re.compile(rb"Patient/([A-Za-z0-9._~=+:-]*[A-Za-z0-9])")
_SUBJECT_BY_UUID = re.compile(rb'"(?:subject|patient)"\s*:\s*\{\s*"reference"\s*:\s*"urn:uuid:([0-9A-Za-z-]+)"')
_TYPE_IN_TEXT = re.compile(rb'"resourceType"\s*:\s*"([A-Za-z]+)"')


class Spills(NamedTuple):
    """Files of items by key. Each is a table of offsets, and then one compressed block for each bucket of keys."""

    paths: list[str]
    sizes: NDArray[np.int64]
    """By bucket, before compression."""

    @classmethod
    def of(cls, parts: Sequence[Spills] = ()) -> Spills:
        return cls(
            [path for part in parts for path in part.paths], sum((p.sizes for p in parts), np.zeros(BUCKETS, np.int64))
        )

    def shares(self) -> list[range]:
        """Runs of buckets, one for each task."""
        starts = np.flatnonzero(np.diff(self.sizes.cumsum() // SHARE_BYTES, prepend=-1)).tolist()
        return list(map(range, starts, [*starts[1:], BUCKETS], strict=False)) if self.paths else []


class Spiller:
    """Holds items by key, and spills them to files. A task that is run again writes the same files."""

    keeps = True

    def __init__(self, fs: AbstractFileSystem, prefix: str) -> None:
        self._fs, self._prefix = fs, prefix
        self.groups: defaultdict[str, list[bytes]] = defaultdict(list)
        self.spills = Spills.of()

    def spill(self) -> None:
        buckets: defaultdict[int, Groups] = defaultdict(dict)
        for key, items in self.groups.items():
            if items:
                buckets[crc32(key.encode()) % BUCKETS][key] = items
        blocks = [b""] * BUCKETS
        for bucket, groups in buckets.items():
            plain = msgspec.msgpack.encode(groups)
            blocks[bucket] = len(plain).to_bytes(_SIZE) + _CODEC.compress(plain, asbytes=True)
            self.spills.sizes[bucket] += len(plain)
        self.groups.clear()
        if buckets:
            self.spills.paths.append(path := f"{self._prefix}-{len(self.spills.paths)}")
            offsets = np.cumsum([_SIZE * (BUCKETS + 1), *map(len, blocks)], dtype="<i8")
            self._fs.pipe_file(path, b"".join([offsets.tobytes(), *blocks]))


class Discarder(Spiller):
    """A spiller for a pass that needs only its counts, and so leaves no resource on disk."""

    keeps = False

    def spill(self) -> None:
        self.groups.clear()


def gather(fs: AbstractFileSystem, paths: Sequence[str], share: range) -> Iterator[tuple[str, list[bytes]]]:
    """Each key with all its items, in an order that does not depend on how the input was cut up."""
    blocks: defaultdict[int, list[bytes]] = defaultdict(list)
    for path in paths:
        offsets = np.frombuffer(fs.cat_file(path, _SIZE * share.start, _SIZE * (share.stop + 1)), "<i8")
        if offsets[0] < offsets[-1]:
            content, within = fs.cat_file(path, int(offsets[0]), int(offsets[-1])), (offsets - offsets[0]).tolist()
            for place in np.flatnonzero(np.diff(offsets)).tolist():
                blocks[place].append(content[within[place] : within[place + 1]])
    for place in sorted(blocks):
        groups: defaultdict[str, list[bytes]] = defaultdict(list)
        for block in blocks.pop(place):
            for key, items in _decode(_CODEC.decompress(block[_SIZE:], int.from_bytes(block[:_SIZE]))).items():
                groups[key] += items
        yield from sorted(groups.items())


def follow_links(work: AbstractFileSystem, paths: Sequence[str], share: range, prefix: str) -> tuple[Spills, RunTally]:
    """Hands each resource that is under a link to the patients who have that link, and counts repeated ids."""
    patients, tally, held = Spiller(work, prefix), RunTally(), 0
    for link, items in gather(work, paths, share):
        if link.startswith(PATIENTS_WITH_ID):
            tally.counts["shared ids"] += are_several_people(items)
            continue
        if link.startswith(IDS_OF_TYPE):
            tally.counts[f"repeated {link.split('/')[1]}"] += count_repeats(items)
            continue
        owners = {item[1:].decode() for item in items if item.startswith(OWNER)}
        entries = [item for item in items if not item.startswith(OWNER)]
        if not (owners or link.startswith("Medication/")):
            unplaced = sum(not entry.startswith(HAS) for entry in entries)
            tally.counts.update({"unplaced": unplaced, "unplaced diagnoses": sum(map(is_condition, entries))})
        for owner in sorted(owners) if entries else ():
            patients.groups[owner] += entries
            if (held := held + sum(map(len, entries))) > HELD_BYTES:
                patients.spill()
                held = 0
    patients.spill()
    return patients.spills, tally


def decoded(json: Json, kind: Any) -> Any:
    try:
        return msgspec.json.decode(json, type=kind) if json else None
    except UNREADABLE:
        return None


def reference_in(json: bytes) -> Reference:
    return decoded(json, Reference) or Reference()


def patient_in(subject: bytes) -> str | None:
    reference = reference_in(subject).reference
    return id_in(reference, "Patient") if reference and "?" not in reference else None


def token_of(identifier: Identifier) -> str:
    return f"{identifier.system}|{identifier.value}"


def survivors(replaced: Mapping[str, str]) -> dict[str, str]:
    """The id that took each retired one's place, at the end of its chain. Those in a ring all stand."""
    found = {}
    for retired, successor in replaced.items():
        seen, last = {retired}, successor
        while last in replaced and last not in seen:
            seen.add(last)
            last = replaced[last]
        if last not in seen:
            found[retired] = last
    return found


def merge_retired(
    work: AbstractFileSystem, paths: Sequence[str], share: range, survivor_of: Mapping[str, str], prefix: str
) -> Spills:
    """Hands the resources of retired ids to their survivors, as some EHRs leave them behind when records are merged."""
    patients = Spiller(work, prefix)
    for patient, items in gather(work, paths, share):
        if survivor := survivor_of.get(patient):
            patients.groups[survivor] += items
    patients.spill()
    return patients.spills


def traces(text: bytes) -> tuple[set[bytes], set[bytes]]:
    """The resource types and the patients that show in JSON that cannot be read. An empty type stands for any."""
    patients = {*PATIENT_IN_TEXT.findall(text), *_SUBJECT_BY_UUID.findall(text)}
    kinds = {b"" if is_misspelt(kind.decode()) else kind for kind in _TYPE_IN_TEXT.findall(text)}
    return kinds or ({b""} if patients or b'"' in text else set()), patients


def is_condition(json: bytes) -> bool:
    return b"Condition" in _TYPE_IN_TEXT.findall(json)
