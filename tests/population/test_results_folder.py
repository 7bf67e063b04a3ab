"""What a run may do to the folder of its results, beside another run, and when it is stopped."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from glycue.errors import InputError
from tests.population.exports import by_type, clinic, screened, write
from tests.population.long_tables import flattened, save

CLINIC = clinic()
# The real command, but for work that lasts until it is stopped.
STALLED = """
import os, time
from pathlib import Path
from glycue.cli import main
from glycue.extracts.extract import Extract
from glycue.population import fhir
from glycue.population.fhir import files

def stall(*_, **__):
    Path(f"stalled-{os.getpid()}").touch()
    time.sleep(300)

if __name__ == "__main__":
    files.PIECE_BYTES, fhir.sift, Extract.write_shares = 10_000, stall, stall
    main()
"""


@pytest.fixture(params=["export", "extract"])
def source(request, tmp_path):
    folder = tmp_path / "source"
    return write(folder, by_type(CLINIC)) if request.param == "export" else save(flattened(CLINIC), folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def hidden(folder):
    return list(folder.glob(".glycue-work-*"))


def until(is_so):
    for _ in range(600):
        if is_so():
            return True
        time.sleep(0.05)
    return False


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def stalled_run(source, out):
    (script := source.parent / "stalled.py").write_text(STALLED)
    command = [sys.executable, script, "screen", source, "--out", out, "--workers", "2"]
    with subprocess.Popen(command, cwd=source.parent) as process:
        children = []
        try:
            assert until(lambda: any(source.parent.glob("stalled-*")))
            yield process, (children := psutil.Process(process.pid).children())
        finally:
            for each in (process, *filter(is_alive, children)):
                each.kill()


def test_a_second_run_is_kept_out_and_sigterm_leaves_nothing(source, tmp_path):
    with stalled_run(source, out := tmp_path / "out") as (process, children):
        with pytest.raises(InputError, match="Another run is writing"):
            screened(source, out)
        in_use = hidden(out)
        screened(source, tmp_path / "other", work=str(out))
        assert sorted(hidden(out)) == sorted(in_use) != []
        process.terminate()
        assert (process.wait(30), hidden(out)) == (128 + signal.SIGTERM, [])
        assert until(lambda: not any(map(is_alive, children)))


def test_after_kill_9_the_workers_end_and_the_next_run_cleans_up(source, tmp_path):
    with stalled_run(source, out := tmp_path / "out") as (process, children):
        process.kill()
        process.wait()
        assert until(lambda: not any(map(is_alive, children)))
    assert hidden(out)
    assert (screened(source, out).listed, hidden(out)) == (["due"], [])


def test_the_source_is_no_place_for_results(source):
    before = contents(source)
    with pytest.raises(InputError, match="also an input"):
        screened(source, source)
    assert contents(source) == before


@pytest.mark.parametrize("name", ["Group.ndjson", "worklist.csv", "worklist.xlsx", "summary.html"])
def test_another_file_under_the_name_of_a_result_is_left_alone(source, tmp_path, name):
    before = contents(out := write(tmp_path / "out", {name: [{"resourceType": "Group", "id": "mine"}]}))
    with pytest.raises(InputError, match="not a result of glycue screen"):
        screened(source, out)
    assert contents(out) == before


def test_a_run_leaves_no_result_of_the_last(source, tmp_path):
    for _ in range(2):
        screened(source, out := tmp_path / "out", validation_table=True)
    assert "validation.csv of an earlier run was deleted" in screened(source, out).said
    assert not (out / "validation.csv").exists()
    (out / "validation.csv").write_text("mine")
    screened(source, out)
    assert (out / "validation.csv").read_text() == "mine"


def test_results_inside_an_extract_are_not_its_table_of_results(tmp_path):
    save(flattened(CLINIC), tmp_path)
    assert screened(tmp_path, tmp_path / "results").patients == screened(tmp_path, tmp_path / "results").patients


def test_nor_is_that_table_a_place_for_them(tmp_path):
    table = save(flattened(CLINIC), tmp_path) / "results.csv"
    (out := tmp_path / "results").mkdir()
    pq.write_table(pyarrow.csv.read_csv(table), out / "0.parquet")
    table.unlink()
    with pytest.raises(InputError, match="also an input"):
        screened(tmp_path, out)
