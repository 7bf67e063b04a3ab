"""Whether an id stands for one thing: a Patient's for one person, and a resource's for one that is counted once."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import combinations
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from glycue.fhir_mappers.decoding import UNREADABLE

_GROUPS_OF_IDS = 256


class Identity(Struct, rename="camel"):
    """What says who a Patient is. No JSON object can fail to fit it."""

    birth_date: Any = None
    gender: Any = None
    identifier: Any = None
    name: Any = None

    def conflicts_with(self, other: Identity) -> bool:
        """Whether the two cannot be one person. A name can change, so it counts only for want of identifiers."""
        short, long = sorted((str(each.birth_date or "")[:10] for each in (self, other)), key=len)
        sexes = {str(each.gender).lower() for each in (self, other)}
        if not long.startswith(short) or sexes == {"female", "male"}:
            return True
        for field, parts in (("identifier", ("system", "value")), ("name", ("family", "given", "text"))):
            mine, theirs = (_texts(getattr(each, field), parts) for each in (self, other))
            if mine and theirs:
                return mine.isdisjoint(theirs)
        return False


def _texts(repeating: Any, parts: Sequence[str]) -> set[str]:
    items = repeating if isinstance(repeating, list) else [repeating]
    return {str([item.get(part) for part in parts]).lower() for item in items if isinstance(item, dict)}


def are_several_people(identities: Collection[bytes]) -> bool:
    """Whether Patients that share an id, each as its JSON, are not all one person."""
    if len(distinct := set(identities)) == 1:
        return False
    people = []
    for each in distinct:
        # What cannot be read here is reported when the chart is built.
        with suppress(*UNREADABLE):
            people.append(msgspec.json.decode(each, type=Identity))
    return any(one.conflicts_with(other) for one, other in combinations(people, 2))


def hashed_ids(ids: Sequence[object]) -> Iterator[tuple[int, bytes]]:
    """The ids as 8-byte hashes, in numbered groups. An id always falls in the same group."""
    digests = [blake2b(str(each).encode(), digest_size=8).digest() for each in ids if each is not None]
    hashes = np.frombuffer(b"".join(digests), np.uint64)
    groups = (hashes % _GROUPS_OF_IDS).astype(np.uint8)
    return ((group, hashes[groups == group].tobytes()) for group in np.unique(groups).tolist())


def count_repeats(hashes: Sequence[bytes]) -> int:
    ordered = np.sort(np.frombuffer(b"".join(hashes), np.uint64))
    return int((ordered[1:] == ordered[:-1]).sum())
