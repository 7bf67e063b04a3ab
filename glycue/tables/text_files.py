"""A text file's bytes as text, in the encodings that spreadsheet programs save."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet

from glycue.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
"""Among all that there are, a few accented names would be too little to go by."""
_BLOCK, _BLOCKS_SAMPLED = 2**15, 3


def encoding_of(file: BinaryIO) -> str:
    """The name of the file's encoding. The sample leaves out plain ASCII, which is the same in each."""
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
    sample = b"".join(islice((block for block in blocks if not block.isascii()), _BLOCKS_SAMPLED))
    file.seek(0)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


@contextmanager
def open_text(name: str, source: Path | BinaryIO) -> Iterator[TextIO]:
    """The file, open as text, with its line ends as they are and no BOM. `name` is for the error."""
    with source.open("rb") if isinstance(source, Path) else source as file:
        try:
            with TextIOWrapper(file, encoding_of(file), newline="") as text:
                yield text
        except UnicodeError:
            raise InputError(f'{name} is not text that Glycue can read. Save it as "CSV UTF-8", or as .xlsx.') from None
