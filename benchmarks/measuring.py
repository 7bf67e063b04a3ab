"""What a piece of work costs: a process of its own is watched, with all its workers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from typing import NamedTuple

import psutil

_GLANCE = 0.02
_PROJECT = {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    """At their peak, of all the processes together."""
    largest: float
    """The megabytes of the largest process."""


def of_command(*arguments, module="glycue", stdout=subprocess.DEVNULL) -> Cost:
    """From its start to its end."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with psutil.Popen(command, stdout=stdout, env=os.environ | _PROJECT) as process:
        cost = _watched(process, process.communicate, lambda: sum(getrusage(RUSAGE_CHILDREN)[:2]))
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return cost


def of_request(server: psutil.Process, send: Callable, times: int) -> Cost:
    """The mean, after one that warms the server up. The seconds are those that the client waits."""
    send().raise_for_status()
    cost = _watched(server, lambda: [send().raise_for_status() for _ in range(times)], lambda: _cpu(server))
    return cost._replace(seconds=cost.seconds / times, cpu=cost.cpu / times)


def _cpu(process):
    """With that of its children that have ended."""
    return sum(process.cpu_times()[:4])


def _watched(process, work, cpu_so_far):
    def timed():
        started, before = time.perf_counter(), cpu_so_far()
        work()
        return time.perf_counter() - started, cpu_so_far() - before

    together = largest = 0
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(timed)
        while not working.done():
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss / 1e6 for each in (process, *process.children(recursive=True))]
                together, largest = max(together, sum(sizes)), max(largest, *sizes)
            wait([working], _GLANCE)
    return Cost(*working.result(), together, largest)
