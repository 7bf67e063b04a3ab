"""Running tasks with Dask, on this machine's cores or on a cluster, with a folder that they share."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection, wait
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from uuid import uuid4

import dask.local
import dask.multiprocessing
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from rich.console import Console
from rich.progress import Progress
lazy from distributed import Client, KilledWorker, as_completed

from glycue.errors import GlycueError, InputError
from glycue.files import WORK_PREFIX, work_folder

Job = Callable[[], Any]
Compute = Callable[[Sequence[Job], Callable[[], None]], list[Any]]
_PATIENCE = 30
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""Collecting garbage at Python's usual pace takes a fifth of the time, and finds next to nothing."""


class Engine(NamedTuple):
    """The workers of one run, and their folder."""

    fs: AbstractFileSystem
    folder: str
    compute: Compute

    def run(self, label: str, jobs: Sequence[Job]) -> list[Any]:
        """The results of the jobs, in order. A terminal shows their progress under the label."""
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            return self.compute(jobs, partial(progress.advance, progress.add_task(label, total=len(jobs))))


@contextmanager
def start_engine(inside: str, scheduler: str | None, workers: int | None) -> Iterator[Engine]:
    """Starts the workers, with a folder `inside` that one, which is deleted at the end."""
    pool = _cluster(scheduler) if scheduler else _this_machine(workers or CPU_COUNT)
    with _shared_folder(inside) as (fs, folder), pool as compute, _collecting_seldom():
        yield Engine(fs, folder, compute)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """For the command's own process, which reads the tables, writes the results, and may be the only worker."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _shared_folder(inside: str) -> Iterator[tuple[AbstractFileSystem, str]]:
    try:
        fs, parent = url_to_fs(inside)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot work in {inside}: {error}") from None
    if isinstance(fs, LocalFileSystem):
        fs.makedirs(parent, exist_ok=True)
        with work_folder(Path(parent)) as local:
            yield fs, local.as_posix()
        return
    fs.makedirs(folder := f"{parent}/{WORK_PREFIX}{uuid4().hex}")
    try:
        yield fs, folder
    finally:
        fs.rm(folder, recursive=True)


@contextmanager
def _this_machine(workers: int) -> Iterator[Compute]:
    """A pool of processes. It has no scheduler, which any user of the machine could send work to."""

    def compute(jobs: Sequence[Job], advance: Callable[[], None]) -> list[Any]:
        # dask.compute would import distributed, which takes longer than a small export.
        get = (
            partial(dask.multiprocessing.get, pool=pool, chunksize=1)
            if min(workers, len(jobs)) > 1
            else dask.local.get_sync
        )
        graph = {f"job-{place}": (job,) for place, job in enumerate(jobs)}
        try:
            with Callback(posttask=lambda *_: advance()):
                return list(get(graph, list(graph)))
        except BrokenProcessPool:
            raise GlycueError("A worker was killed, perhaps for want of memory. Try fewer --workers.") from None

    lifeline, held = Pipe(duplex=False)
    with lifeline, held, ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (lifeline,)) as pool:
        try:
            yield compute
        except BaseException:
            held.close()
            raise


def _start_worker(lifeline: Connection) -> None:
    """Sets a worker up to end as soon as the command closes the pipe, or is killed."""

    def end_with_the_command() -> None:
        wait([lifeline])
        os._exit(1)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    Thread(target=end_with_the_command, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Compute]:

    def compute(jobs: Sequence[Job], advance: Callable[[], None]) -> list[Any]:
        futures, results = [client.submit(job, pure=False) for job in jobs], {}
        try:
            for future, result in as_completed(futures, client.loop, with_results=True):
                results[future.key] = result
                advance()
        except KilledWorker:
            raise GlycueError("One task killed each worker that tried it, perhaps for want of memory.") from None
        return [results[future.key] for future in futures]

    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        yield compute
