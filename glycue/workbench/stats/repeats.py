"""Running a seeded job many times, on every core."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from glycue.errors import InputError

Generators = Sequence[np.random.Generator]
_FEWEST, _MOST = 10, 20_000


def check_repeats(count: int, seed: int) -> None:
    if not _FEWEST <= count <= _MOST or seed < 0:
        raise InputError(f"The repeats must be from {_FEWEST} to {_MOST:,}, and the seed not negative.")


def repeat[T](
    job: Callable[[Generators], T], count: int, seed: int, *, batch: int, label: str, on: Literal["threading", "loky"]
) -> list[T]:
    """The job's result for each batch of repeats. Each repeat has its own generator."""
    generators = np.random.default_rng(seed).spawn(count)
    batches = [generators[start : start + batch] for start in range(0, count, batch)]
    return in_parallel(job, batches, label=label, on=on)


def in_parallel[S, T](
    job: Callable[[S], T], batches: Sequence[S], *, label: str, on: Literal["threading", "loky"]
) -> list[T]:
    """The job's result for each batch. Each has one thread, so the number of cores changes no digit."""
    console = Console(stderr=True)
    with (
        threadpool_limits(1),
        parallel_config(on, **({"inner_max_num_threads": 1} if on == "loky" else {})),
        Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as progress,
    ):
        # Large arrays would otherwise reach the workers through files, and these hold patient data.
        running = Parallel(-1 if len(batches) > 1 else 1, return_as="generator", max_nbytes=None)
        return list(progress.track(running(map(delayed(job), batches)), len(batches), description=label))
