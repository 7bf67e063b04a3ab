"""A real Dask scheduler, with two worker processes."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client

from glycue.errors import InputError
from glycue.population import engine
from glycue.population.fhir import files, linking
from tests.population.exports import at_risk, by_type, clinic, screened, write
from tests.records import ago, hba1c
from tests.servers import free_port, until

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments):
    with subprocess.Popen([sys.executable, "-m", "dask", *map(str, arguments), *ON_LOOPBACK], stderr=-3) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", "--port", port))
        worker = ["worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
        workers = [stack.enter_context(dask(*worker, "--name", f"w{number}")) for number in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


def contents(results):
    return {path.name: path.read_bytes() for path in results.out.iterdir()}


def test_a_cluster_gives_the_same_files_even_if_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, client, workers = cluster
    monkeypatch.setattr(files, "PIECE_BYTES", 200_000)
    monkeypatch.setattr(linking, "SHARE_BYTES", 200_000)
    people = [each for n in range(3000) for each in at_risk(f"n{n}", hba1c(5, ago(years=n % 9)), age=30 + n % 50)]
    export = write(tmp_path / "export", by_type([*clinic(), *people]))

    def run(name, **choices):
        return contents(screened(export, tmp_path / name, validation_table=True, **choices))

    alone = run("alone")
    assert run("pool", workers=2) == alone
    assert run("cluster", scheduler=address) == alone
    with ThreadPoolExecutor() as pool:
        disturbed = pool.submit(run, "disturbed", scheduler=address)
        until(lambda: any(tmp_path.glob("disturbed/.glycue-work-*/share*")))
        os.kill(workers[0].pid, signal.SIGSTOP)
        assert all(client.processing().values())
        workers[0].kill()
        assert disturbed.result(120) == alone


def test_a_scheduler_that_is_not_there(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "_PATIENCE", 0.2)
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        screened(write(tmp_path / "a", by_type(clinic())), tmp_path / "out", scheduler=f"127.0.0.1:{free_port()}")
