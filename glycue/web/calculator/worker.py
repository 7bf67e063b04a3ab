"""Scores one upload, in memory: a job on standard input, its answer on standard output."""

import os
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from python_multipart import create_form_parser
from python_multipart.multipart import File

from glycue.errors import InputError
from glycue.messages import Kind
from glycue.tables.formats import format_of, from_bytes, to_bytes
from glycue.tables.predictors import TablePredictors
from glycue.tables.problems import ColumnsError, Remedy, TableError
from glycue.tables.scoring import score_rows, with_scores
from glycue.web.calculator.uploads import Answer, Download, Job, Limits, Refusal

_LONGEST_NAME = 100
REMEDIES: dict[Kind, str] = {
    Remedy.ASSUME_ABSENT: "To take one as absent in everyone, add a column {name} that holds no.",
    Remedy.ASSUME: "If that holds for everyone, add a column {name} that holds {value}.",
    Remedy.CHOOSE_SHEET: "Keep only one of these: {titles}.",
    Remedy.OTHER_FORMAT: "Save the table as CSV.",
    Remedy.MATCH: "If it is, head it {name}. If not, remove it.",
    Remedy.IGNORE: "Mend its cells; or, if it is not {name}, give it another heading.",
    Remedy.CHOOSE_COLUMN: "Keep only one.",
    Remedy.NAME_UNIT: "Head it {choices}.",
    Remedy.NAME_COLUMN: "If a column holds one, give it that heading, such as {name}.",
    Remedy.SCREEN_FOLDER: "An analyst can score a folder of long tables with the command glycue screen.",
}
"""Each remedy in the words of the page, which has none of the command's options."""


def answer(job: Job) -> Answer:
    try:
        return _scored(job, *_file_in(job))
    except TableError as error:
        return Refusal(_worded(error))
    except ColumnsError as error:
        return Refusal(" ".join(map(_worded, error.errors)))
    except InputError as error:
        return Refusal(str(error))


def _worded(error: TableError) -> str:
    remedy = REMEDIES[error.remedy.kind].format_map(error.remedy.fields) if error.remedy else ""
    return f"{error.fault} {remedy}".strip()


def _scored(job: Job, name: str, content: bytes) -> Answer:
    rows, size = _stated_size(name, content)
    if refusal := _beyond(job.limits, rows, size):
        return refusal
    table = from_bytes(name, content)
    if refusal := _beyond(job.limits, len(table), table.data.nbytes):
        return refusal
    scores = score_rows(TablePredictors(table), job.model, without=job.without)
    scored, path = to_bytes(with_scores(table, scores), name), Path(name)
    return Download(f"{path.stem}-{job.model.id}{path.suffix}", scored)


def _file_in(job: Job) -> tuple[str, bytes]:
    files: list[File] = []
    with suppress(ValueError):
        headers = {"Content-Type": job.content_type.encode()}
        parser = create_form_parser(headers, None, files.append, {"MAX_MEMORY_FILE_SIZE": len(job.body)})
        parser.write(job.body)
        parser.finalize()
    if len(files) != 1 or not files[0].file_name:
        raise InputError("Choose a file.")
    # Some browsers send the whole path.
    name = PureWindowsPath(files[0].file_name.decode(errors="replace")).name
    files[0].file_object.seek(0)
    return "".join(filter(str.isprintable, name))[-_LONGEST_NAME:], files[0].file_object.read()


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


def _beyond(limits: Limits, rows: int, size: int) -> Refusal | None:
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
