"""Stopping a command so that it cleans up after itself."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def cleaning_up_when_stopped() -> Iterator[None]:
    """Makes SIGTERM and a closed terminal unwind the command, as Ctrl-C does. It exits with 128 plus the signal."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        # A second signal must not cut the clean-up short.
        if len(received) == 1:
            raise SystemExit

    # One that is ignored, as under nohup, stays so.
    handled = [number for number in _STOPS if signal.getsignal(number) is signal.SIG_DFL]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        # DuckDB turns the exit into an error of its own.
        if received:
            raise SystemExit(128 + received[0])
