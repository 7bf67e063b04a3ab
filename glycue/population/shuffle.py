"""Bringing together what has the same key, through files, so that no worker holds much at once.

A spill is a table of offsets and then one compressed block for each bucket of keys.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import msgspec
import numpy as np
import pyarrow as pa
from fsspec import AbstractFileSystem
from numpy.typing import NDArray

BUCKETS = 4096
SHARE_BYTES = 24 * 2**20
"""That one task takes on, unless a single bucket is larger."""
HELD_BYTES = 96 * 2**20
"""Before a spill."""
_CODEC, _SIZE = "lz4", 8

Groups = dict[str, list[bytes]]
_decode = msgspec.msgpack.Decoder(Groups).decode


class Spills(NamedTuple):
    paths: list[str]
    sizes: NDArray[np.int64]
    """By bucket, before compression."""

    @classmethod
    def of(cls, parts: Sequence["Spills"] = ()) -> "Spills":
        return cls(
            [path for part in parts for path in part.paths], sum((p.sizes for p in parts), np.zeros(BUCKETS, np.int64))
        )

    def shares(self) -> list[range]:
        """Runs of buckets, one for each task."""
        starts = np.flatnonzero(np.diff(self.sizes.cumsum() // SHARE_BYTES, prepend=-1)).tolist()
        return list(map(range, starts, [*starts[1:], BUCKETS])) if self.paths else []


class Spiller:
    """A task that is run again writes the same files."""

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
            blocks[bucket] = len(plain).to_bytes(_SIZE) + pa.compress(plain, _CODEC, asbytes=True)
            self.spills.sizes[bucket] += len(plain)
        self.groups.clear()
        if buckets:
            self.spills.paths.append(path := f"{self._prefix}-{len(self.spills.paths)}")
            offsets = np.cumsum([_SIZE * (BUCKETS + 1), *map(len, blocks)], dtype="<i8")
            self._fs.pipe_file(path, b"".join([offsets.tobytes(), *blocks]))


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
            for key, items in _decode(pa.decompress(block[_SIZE:], int.from_bytes(block[:_SIZE]), _CODEC)).items():
                groups[key] += items
        yield from sorted(groups.items())
