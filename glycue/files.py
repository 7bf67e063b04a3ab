"""Reading a file up to a limit, and writing one whole or not at all."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from glycue.errors import InputError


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


def check_target(path: Path, *sources: Path | None) -> None:
    """Refuse, before any long work, a file that cannot be written or that the work reads."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is also an input. Choose another name for the output.")


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` if all goes well. `private` is for patient data."""
    check_target(path)
    target = path.resolve()
    draft = target.with_name(f".{uuid4().hex}.part")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
