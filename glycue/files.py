"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from glycue.errors import InputError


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
