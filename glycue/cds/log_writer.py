"""Writing the log to standard error, in such a way that a reader who stops does not stop the service."""

import logging
import os
import stat
import sys
import threading
import time
from collections import deque
from contextlib import suppress

_MOST_LINES = 10_000
_WHOLE_WRITE = 4096
"""A pipe takes so many bytes in one piece, so that the lines of several workers do not mix."""
_GATHERING_SECONDS = 0.05


def stderr_handler() -> logging.Handler:
    """A file has no reader to wait for. A pipe, a socket or a terminal has."""
    is_file = stat.S_ISREG(os.fstat(sys.stderr.fileno()).st_mode)
    return logging.StreamHandler() if is_file else _Unblocking(sys.stderr.fileno())


class _Unblocking(logging.Handler):
    """Hands lines to a thread. When too many wait it drops the new ones, and later says how many."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor, self._dropped = descriptor, 0
        self._lines: deque[bytes] = deque()
        self._has_lines = threading.Event()
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._lines) >= _MOST_LINES:
            self._dropped += 1
            return
        if self._dropped:
            lost = {"msg": "log lines dropped", "levelname": "WARNING", "count": self._dropped}
            self._dropped = 0
            self.emit(logging.makeLogRecord(lost))
        try:
            self._lines.append(f"{self.format(record)}\n".encode())
        except Exception:
            self.handleError(record)
        if not self._has_lines.is_set():
            self._has_lines.set()
        # These tell of starting and stopping, and after the last of them a signal ends the process at once.
        if record.name == "uvicorn.error" and record.levelno == logging.INFO:
            self.flush()

    def flush(self) -> None:
        deadline = time.monotonic() + 4 * _GATHERING_SECONDS
        while self._lines and time.monotonic() < deadline:
            time.sleep(0.005)

    def _write(self) -> None:
        while self._has_lines.wait():
            self._has_lines.clear()
            while self._lines:
                text, taken = self._lines[0], 1
                while taken < len(self._lines) and len(text) + len(self._lines[taken]) <= _WHOLE_WRITE:
                    text, taken = text + self._lines[taken], taken + 1
                with suppress(OSError):
                    while text:
                        text = text[os.write(self._descriptor, text) :]
                for _ in range(taken):
                    self._lines.popleft()
            # Waking for each line would cost more than writing it.
            time.sleep(_GATHERING_SECONDS)
