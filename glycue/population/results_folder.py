"""The folder of a run's results: the files that it may replace there, and the lock that keeps other runs out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from glycue.errors import InputError
from glycue.extracts.queries import ASSESSMENTS_FILE
from glycue.files import FileKind, check_not_an_input, check_target, starts_with
from glycue.tables.formats import has_columns

VALIDATION = "validation.csv"
_TESTS = {
    ASSESSMENTS_FILE: has_columns("patient", "decision", "reasons"),
    "RiskAssessment.ndjson": starts_with(rb'\{"resourceType":"RiskAssessment"[^\n]*"urn:glycue:model"'),
    "Group.ndjson": starts_with(rb'\{"resourceType":"Group"[^\n]*"Glycue worklist of'),
    "worklist.csv": has_columns("rank", "patient", "decision"),
    "worklist.xlsx": has_columns("rank", "patient", "decision"),
    "follow-up.csv": has_columns("patient", "topic", "action"),
    "unreadable.csv": has_columns("file", "line", "why"),
    "summary.html": starts_with(rb"<!doctype html>.*<title>Screening as of"),
    # With no rows, it has lost its other columns.
    VALIDATION: starts_with(rb'\xef\xbb\xbf("?patient"?,"?date"?,[^\n]*hba1c|"?hba1c[^\n]*\n\Z)'),
}
RESULTS = {
    name: FileKind("a result of glycue screen", test, "Move it, or choose another --out.")
    for name, test in _TESTS.items()
}


@contextmanager
def claimed(out: Path, inputs: Sequence[Path], *, with_validation: bool) -> Iterator[None]:
    """Makes the folder, checks that writing there costs nothing of the user's, and holds it for one run."""
    out.mkdir(0o700, parents=True, exist_ok=True)
    check_not_an_input(out, *inputs)
    for name, kind in RESULTS.items():
        if with_validation or name != VALIDATION:
            check_target(out / name, kind, *inputs)
    try:
        held = FileLock(out / ".glycue-lock", blocking=False, mode=0o600).acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it to end, or choose another --out.") from None
    with held:
        yield


def remove_old_validation(out: Path) -> Iterator[str]:
    """Deletes an earlier run's table, which would pass for this run's, and says so."""
    if RESULTS[VALIDATION].describes(old := out / VALIDATION):
        old.unlink()
        yield f"The {VALIDATION} of an earlier run was deleted. --validation-table makes a new one."
