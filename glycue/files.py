"""Reading a file up to a limit; and writing one whole or not at all, over nothing but a file of its own kind."""

import gzip
import os
import re
import shutil
import tomllib
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
lazy from filelock import FileLock

from glycue.errors import InputError

WORK_PREFIX = ".glycue-work-"
_LOOKED_AT, _MOST_JSON_BYTES, _MOST_KEY_PARTS = 2**16, 256 * 2**20, 64
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{_MOST_KEY_PARTS}}}""")


class FileKind(NamedTuple):
    """What a command writes, and how to know an earlier one, which is all that it may replace."""

    name: str
    is_one: Callable[[Path], bool]
    remedy: str = "Move it, or choose another name for the output."

    def describes(self, path: Path) -> bool:
        try:
            return self.is_one(path)
        except OSError, ValueError, RecursionError, InputError:
            return False


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of a file's first bytes."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_LOOKED_AT), re.DOTALL))

    return test


def has_keys(*keys: str) -> Callable[[Path], bool]:
    """A test of whether a file is a JSON object with those keys."""

    def test(path: Path) -> bool:
        content = read_limited(path, _MOST_JSON_BYTES).decode("utf-8-sig")
        return msgspec.json.decode(content, type=dict[str, msgspec.Raw]).keys() >= set(keys)

    return test


def read_limited(path: Path, most_bytes: int) -> bytes:
    """A file's bytes, unzipped if its name ends in .gz. The limit is on what comes out."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content: bytes = file.read(most_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise OSError(getattr(error, "strerror", None) or str(error)) from None
    if len(content) > most_bytes:
        raise OSError(f"it is over the limit of {most_bytes // 2**20} MB")
    return content


def parse_toml(text: str) -> dict[str, Any]:
    """A user's TOML. Raises ValueError, also for a key so deep that tomllib would take minutes and gigabytes."""
    if _DEEP_KEY.search(text):
        raise ValueError(f"a key is over the limit of {_MOST_KEY_PARTS} dotted parts")
    return tomllib.loads(text)


def check_target(path: Path, kind: FileKind | None, *sources: Path | None) -> None:
    """Refuses, before any long work, a path that cannot be written, that the work reads, or of another kind of file.

    `kind` is None only for a name that is known to be free, or in a folder that holds nothing of the user's.
    """
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")
    check_not_an_input(path, *sources)
    if kind and path.exists() and path.stat().st_size and not kind.describes(path):
        raise InputError(f"{path} is not {kind.name}, so it is left as it is. {kind.remedy}")


def check_not_an_input(path: Path, *sources: Path | None) -> None:
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is also an input. Choose another name for the output.")


@contextmanager
def replacing(path: Path, kind: FileKind | None, *, private: bool = False) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` if all goes well. `private` is for patient data."""
    check_target(path, kind)
    target = path.resolve()
    with work_folder(target.parent) as folder:
        (draft := folder / "draft.part").touch(0o600 if private else 0o666)
        yield draft
        draft.replace(target)


@contextmanager
def work_folder(parent: Path) -> Iterator[Path]:
    """A hidden, private folder that is deleted at the end. Those that killed runs left beside it are deleted first."""
    for left in filter(Path.is_dir, parent.glob(f"{WORK_PREFIX}*")):
        # A folder in use is locked, and another user's is not ours to delete.
        with suppress(OSError), _owning(left):
            pass
    with _owning(folder := parent / f"{WORK_PREFIX}{uuid4().hex}"):
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Holds the lock beside a work folder, and then deletes both. The system frees the lock of a killed process."""

    with FileLock(lock := folder.with_name(f"{folder.name}.lock"), blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()
