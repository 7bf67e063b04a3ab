"""What a source shows about each of its own codes, in a space that does not grow with its size."""

from collections.abc import Iterable
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct, field

from glycue.mapping.analytes import is_of_interest

FEWEST_PATIENTS = 5
"""Text that is in fewer patients' records may be about one of them."""
_KEYS = 2**63
# 2**64 over the golden ratio, which spreads the times of one patient over all the keys.
_SPREAD = 0x9E3779B97F4A7C15
SAMPLE, _GLANCE = 256, 16
_MOST_LABELS = 20_000
_FEWEST_COMPARED = 5


class Use(StrEnum):
    """What a code is used for."""

    RESULT = "result"
    DIAGNOSIS = "diagnosis"
    PROCEDURE = "procedure"
    DRUG = "drug"
    ORDER = "order"


class Label(NamedTuple):
    """One way in which a source calls something. Free text has names alone."""

    use: Use
    system: str
    code: str
    names: tuple[str, ...]
    is_read: bool = False
    """Whether it needs no mapping. It still shows what else its code is used for, and what others are drawn with."""


class Reading(Struct, frozen=True, gc=False, array_like=True):
    """One result, as it was reported."""

    number: float | None = None
    unit: str = ""
    specimen: str = ""
    circumstances: str = ""
    """Any other words about how it was made: its category, method, device or site."""
    specimen_id: str = ""
    """For a source that describes its specimens elsewhere."""


class Sample[T](Struct):
    """The items with the lowest keys. Keys are hashes, so it is a fair sample, and two can be joined or compared."""

    size: int = SAMPLE
    items: dict[int, T] = field(default_factory=dict)
    limit: int = _KEYS
    """Every key below it that was offered is here."""

    def put(self, key: int, item: T) -> None:
        self.items[key] = item
        if len(self.items) > 2 * self.size:
            self.trim()

    def trim(self) -> None:
        keys = sorted(key for key in self.items if key < self.limit)
        self.limit = keys[self.size] if len(keys) > self.size else self.limit
        self.items = {key: self.items[key] for key in keys[: self.size]}

    def join(self, other: Sample[T]) -> None:
        self.size, self.limit = max(self.size, other.size), min(self.limit, other.limit)
        self.items = other.items | self.items
        self.trim()

    @property
    def is_whole(self) -> bool:
        return self.limit == _KEYS

    @property
    def total(self) -> int:
        """How many keys were offered: exactly if it is whole, and else an estimate."""
        return len(self.items) * _KEYS // max(self.limit, 1)

    def share_in(self, other: Sample[T]) -> float:
        """The share of its keys that the other was offered too. It is 0 if too few can be compared."""
        if self.items.keys().isdisjoint(other.items.keys()):
            return 0
        comparable = [key in other.items for key in self.items if key < other.limit]
        return sum(comparable) / len(comparable) if len(comparable) >= _FEWEST_COMPARED else 0


def patient_key(patient_id: str) -> int:
    return int.from_bytes(blake2b(patient_id.encode(), digest_size=8).digest()) % _KEYS


class Evidence(Struct):
    """What was seen under one label, or under all those of one code."""

    count: int = 0
    patients: Sample[None] = field(default_factory=Sample)
    draws: Sample[Reading] = field(default_factory=Sample)
    """By patient and time, so the results of one draw have one key."""

    def note(self, patient: int | None) -> None:
        """Counts an entry. `patient` is a `patient_key`."""
        self.count += 1
        if patient is not None and patient < self.patients.limit and patient not in self.patients.items:
            self.patients.put(patient, None)

    def wanted_draw(self, patient: int, time: bytes) -> int | None:
        """The key under which to put this result in `draws`. Most are not wanted, and need not be read."""
        key = (patient + crc32(time) * _SPREAD) % _KEYS
        return key if key < self.draws.limit and key not in self.draws.items else None

    def join(self, other: Evidence) -> None:
        self.count += other.count
        self.patients.join(other.patients)
        self.draws.join(other.draws)


class Survey(dict[Label, Evidence]):
    """The evidence of a source, or of a part of one."""

    def __missing__(self, label: Label) -> Evidence:
        # A glance shows a unit, which is all that could make up for a name like none of Glycue's.
        size = SAMPLE if label.use is Use.RESULT and is_of_interest(label.names) else _GLANCE
        self[label] = found = Evidence(draws=Sample(size))
        return found

    def join(self, other: Iterable[tuple[Label, Evidence]]) -> None:
        for label, evidence in other:
            self[label].join(evidence)
        self.prune()

    def prune(self) -> None:
        """Forgets the rarest labels if there are too many, as free text can be different each time."""
        if len(self) > _MOST_LABELS:
            by_worth = sorted(self, key=lambda label: (bool(label.code), self[label].count))
            for label in by_worth[: -_MOST_LABELS // 2]:
                del self[label]


class SiteCode(NamedTuple):
    """One of a site's codes, or one free text, with all that was seen under it."""

    use: Use
    system: str
    code: str
    names: list[tuple[str, ...]]
    """Those of each of its labels, the commonest first."""
    common_name: str
    """A name that enough patients share for it to be about none of them, if there is one."""
    is_read: bool
    evidence: Evidence

    @property
    def can_be_mapped(self) -> bool:
        return bool(self.system and self.code)

    @property
    def patients(self) -> int:
        return self.evidence.patients.total

    @property
    def readings(self) -> list[Reading]:
        return list(self.evidence.draws.items.values())


def site_codes(survey: Survey) -> list[SiteCode]:
    """The survey by code, since one code can have several names."""
    by_code: dict[object, list[Label]] = {}
    for label in sorted(survey, key=lambda label: (-survey[label].count, label)):
        by_code.setdefault(label[:3] if label.code else label, []).append(label)
    return [_site_code(labels, survey) for labels in by_code.values()]


def _site_code(labels: list[Label], survey: Survey) -> SiteCode:
    evidence = Evidence()
    for label in labels:
        evidence.join(survey[label])
    common = (name for label in labels if survey[label].patients.total >= FEWEST_PATIENTS for name in label.names)
    is_read = all(label.is_read for label in labels)
    return SiteCode(*labels[0][:3], [label.names for label in labels], next(common, ""), is_read, evidence)
