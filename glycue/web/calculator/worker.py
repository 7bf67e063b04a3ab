"""Scores one upload, in memory: a job on standard input, its answer on standard output."""

import os
import sys
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace
from python_multipart import create_form_parser
from python_multipart.multipart import Field, File

from glycue.errors import InputError
from glycue.tables.formats import format_of, from_bytes, to_bytes
from glycue.tables.scoring import with_scores
from glycue.web.calculator.column_review import in_words, reviewed
from glycue.web.calculator.uploads import Answer, Download, Job, Limits, Refusal

_LONGEST_NAME = 100


def answer(job: Job) -> Answer:
    try:
        return _scored(job, *_form_in(job))
    except InputError as error:
        return Refusal(" ".join(in_words(error)))


def _scored(job: Job, name: str, content: bytes, fields: Mapping[str, str]) -> Answer:
    """The download, unless the form asks to check the columns or they have a problem."""
    if len(content) > job.limits.megabytes * 2**20:
        return Refusal.too_large(f"{job.limits.megabytes} MB")
    rows, size = _stated_size(name, content)
    if refusal := _beyond(job.limits, rows, size):
        return refusal
    table = from_bytes(name, content)
    if refusal := _beyond(job.limits, len(table), table.data.nbytes, len(table.header)):
        return refusal
    review, scores = reviewed(table, job.model, job.without, fields)
    if not scores or "check" in fields:
        return replace(review, name=name, content=b64encode(content).decode())
    scored, path = to_bytes(with_scores(table, scores), name), Path(name)
    return Download(f"{path.stem}-{job.model.id}{path.suffix}", scored)


def _form_in(job: Job) -> tuple[str, bytes, dict[str, str]]:
    """The file's name and content, and the form's fields. The file is an upload, or has come back from its review."""
    files: list[File] = []
    parts: list[Field] = []
    with suppress(ValueError):
        headers = {"Content-Type": job.content_type.encode()}
        parser = create_form_parser(headers, parts.append, files.append, {"MAX_MEMORY_FILE_SIZE": len(job.body)})
        parser.write(job.body)
        parser.finalize()
    fields = {_text(part.field_name): _text(part.value) for part in parts}
    name, content = "", b""
    if len(files) == 1:
        files[0].file_object.seek(0)
        name, content = _text(files[0].file_name), files[0].file_object.read()
    else:
        with suppress(KeyError, ValueError):
            name, content = fields["name"], b64decode(fields["content"], validate=True)
    if not name:
        raise InputError("Choose a file.")
    # Some browsers send the whole path.
    return "".join(filter(str.isprintable, PureWindowsPath(name).name))[-_LONGEST_NAME:], content, fields


def _text(part: bytes | None) -> str:
    return (part or b"").decode(errors="replace")


def _stated_size(name: str, content: bytes) -> tuple[int, int]:
    """The rows and unpacked bytes that a packed file says it holds. Its reader has the words for a damaged one."""
    kind = format_of(Path(name))
    with suppress(BadZipFile, pa.ArrowException, OSError):
        if kind == "xlsx":
            return 0, sum(member.file_size for member in ZipFile(BytesIO(content)).infolist())
        if kind == "parquet":
            about = pq.read_metadata(BytesIO(content))
            return about.num_rows, sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    return 0, 0


def _beyond(limits: Limits, rows: int, size: int, columns: int = 0) -> Refusal | None:
    if columns > limits.columns:
        return Refusal(
            f"The table has over {limits.columns:,} columns. Remove some, or use the command glycue score.", 413
        )
    if rows > limits.rows:
        return Refusal.too_large(f"{limits.rows:,} rows")
    if size > limits.unpacked_megabytes * 2**20:
        return Refusal.too_large(f"{limits.unpacked_megabytes} MB unpacked")
    return None


def _restrain(limits: Limits) -> None:
    """Limits this process, since a file can unpack to far more than it says.

    Hooks come first, and a crash leaves no patients in a core file.
    """
    if sys.platform == "linux":
        import resource

        os.nice(10)
        caps = {
            resource.RLIMIT_DATA: limits.memory_megabytes * 2**20,
            resource.RLIMIT_CPU: 2 * limits.seconds,
            resource.RLIMIT_CORE: 0,
        }
        for kind, most in caps.items():
            # The system may hold it to less already.
            with suppress(ValueError):
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    given = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job)
    _restrain(given.limits)
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer(given)))
