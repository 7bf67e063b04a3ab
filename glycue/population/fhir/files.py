"""An export's files, in pieces of about one size, and the JSON in each."""

import gzip
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from io import BytesIO
from posixpath import basename, relpath
from typing import BinaryIO, NamedTuple

import msgspec
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from glycue.ehr.bulk_export import MANIFEST, Manifest, is_partial, is_unfinished, read_manifest
from glycue.errors import ExportError, InputError

PIECE_BYTES = 64 * 2**20
MOST_DOCUMENT_BYTES = 256 * 2**20
"""The largest size of a line, or of a Bundle."""
_READ_AT_ONCE = 2**20
_GZIP = b"\x1f\x8b"
# zip, bzip2, xz, Zstandard and 7z
_ARCHIVES = (b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_UNZIPS_TO, _OPENING_COSTS = 10, 20_000
# The log that SMART's bulk clients write beside an export.
_NOT_DATA = (MANIFEST, "log.ndjson")


class Piece(NamedTuple):
    """The lines of a file that start from `start`, and before `end`."""

    path: str
    start: int = 0
    end: int | None = None


class FileForm(Enum):
    LINES = auto()
    DOCUMENT = auto()
    OTHER = auto()


class ExportFiles(NamedTuple):
    fs: AbstractFileSystem
    root: str
    sizes: dict[str, int]
    manifest: Manifest | None

    def name(self, path: str) -> str:
        return basename(path) if path == self.root else relpath(path, self.root)


def find_export(source: str, results: str) -> ExportFiles:
    """Lists an export's files, but for those in `results`, the folder of the run's own, which may lie inside it."""
    try:
        fs, root = url_to_fs(source)
        listed = sorted(fs.find(root, detail=True).items())
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot read {source}: {error}") from None
    found = {path: int(info["size"]) for path, info in listed}
    if links := [path for path, info in listed if info.get("islink") and fs.isdir(path)]:
        raise InputError(f"{links[0]} is a link to a folder, which is not followed. Link to its files.")
    if is_unfinished(found):
        raise ExportError(f"The download into {source} was interrupted. Run the command that started it again.")
    inside = f"{results}/" if not f"{root}/".startswith(f"{results}/") else "\0"
    visible = {
        path: size for path, size in found.items() if "/." not in path[len(root) :] and not path.startswith(inside)
    }
    sizes = {path: size for path, size in visible.items() if basename(path) not in _NOT_DATA}
    manifest = _joined([_manifest(fs, path) for path in visible if basename(path) == MANIFEST])
    if not (sizes or manifest):
        raise InputError(f"{source} does not exist, or has no files in it.")
    return ExportFiles(fs, root, sizes, manifest)


def _joined(manifests: list[Manifest]) -> Manifest | None:
    """The manifests of a folder and its subfolders, as one. A copy of one counts once."""
    if not (distinct := [each for place, each in enumerate(manifests) if each not in manifests[:place]]):
        return None
    return Manifest(
        [file for each in distinct for file in each.output],
        # That which vouches for the least.
        request=max((each.request for each in distinct), key=lambda request: (is_partial(request), not request)),
        error=[file for each in distinct for file in each.errors],
        deleted=[file for each in distinct for file in each.deleted],
    )


def _manifest(fs: AbstractFileSystem, path: str) -> Manifest:
    try:
        return read_manifest(msgspec.json.decode(fs.cat_file(path).removeprefix(BOM_UTF8)))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a Bulk FHIR manifest: {error}.") from None


def batches(export: ExportFiles) -> Iterator[list[Piece]]:
    """The pieces for each task. Small files go together, and a large one is cut up if it is plain lines."""
    batch, weight = list[Piece](), 0
    for path, size in export.sizes.items():
        if size > PIECE_BYTES and _can_be_cut(export.fs, path):
            yield from ([Piece(path, start, start + PIECE_BYTES)] for start in range(0, size, PIECE_BYTES))
            continue
        batch.append(Piece(path))
        weight += _OPENING_COSTS + size * (_UNZIPS_TO if path.endswith(".gz") else 1)
        if weight >= PIECE_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _can_be_cut(fs: AbstractFileSystem, path: str) -> bool:
    with fs.open(path) as file:
        return not (start := file.read(_READ_AT_ONCE)).startswith(_GZIP) and form_of(start, path) is FileForm.LINES


@contextmanager
def opened(fs: AbstractFileSystem, path: str) -> Iterator[BinaryIO]:
    """Opens a file, and unzips it if need be, whatever it is called."""
    with fs.open(path) as file:
        is_zipped = file.read(len(_GZIP)) == _GZIP
        file.seek(0)
        yield gzip.GzipFile(fileobj=file) if is_zipped else file  # type: ignore[misc]


def check_readable(start: bytes) -> None:
    """Raises for forms that would otherwise be passed over, or fail line by line."""
    if start.startswith(_ARCHIVES) or start[257:262] == b"ustar":
        raise ValueError("it is an archive, or not compressed with gzip. Unpack it, or move it away")
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and start[2:4].strip(b"\0") in {b"{", b"["}:
        raise ValueError("it is in UTF-16, and must be in UTF-8")
    if start.removeprefix(BOM_UTF8).lstrip().startswith(b"[") and b'"resourceType"' in start:
        raise ValueError("it is a JSON array, and must be NDJSON or a Bundle")
    if b"}\r{" in start:
        raise ValueError("its lines end in a carriage return alone, and must end in a line feed")


def form_of(start: bytes, path: str) -> FileForm:
    first, _, rest = start.removeprefix(BOM_UTF8).lstrip().partition(b"\n")
    if not first.startswith(b"{"):
        return FileForm.LINES if "json" in basename(path).lower() or b'\n{"' in start[:100_000] else FileForm.OTHER
    is_spread = not first.rstrip().endswith(b"}") and rest.lstrip().startswith(b'"')
    return FileForm.DOCUMENT if is_spread else FileForm.LINES


def lines_of(file: BinaryIO, piece: Piece) -> Iterator[list[bytes]]:
    """A piece's lines, many at a time. Each ends in a line break, unless the file does not."""
    if piece.start:
        file.seek(piece.start - 1)
        _rest_of_line(file)
    while (left := _READ_AT_ONCE if piece.end is None else min(_READ_AT_ONCE, piece.end - file.tell())) > 0:
        is_first = not file.tell()
        if not (block := file.read(left)):
            return
        block += b"" if block.endswith(b"\n") else _rest_of_line(file)
        yield BytesIO(block.removeprefix(BOM_UTF8) if is_first else block).readlines()


def _rest_of_line(file: BinaryIO) -> bytes:
    return within_limit(file.readline(MOST_DOCUMENT_BYTES + 1))


def within_limit(document: bytes) -> bytes:
    if len(document) > MOST_DOCUMENT_BYTES:
        raise ValueError(f"a line or a Bundle is over the limit of {MOST_DOCUMENT_BYTES // 2**20} MB")
    return document
