"""One JSON object for each event. Glycue's own events have a fixed message, and facts that are no patient's."""

import json
import logging
from datetime import UTC, datetime
from pathlib import Path
from traceback import extract_tb
from typing import Any

_USUAL = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_as_json = json.JSONEncoder(default=str).encode


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            # After its first line, asyncio's message shows the objects involved.
            "event": record.getMessage().strip().partition("\n")[0],
            "pid": record.process,
            **{name: value for name, value in vars(record).items() if name not in _USUAL},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # What an exception says can quote a record, so only its kind and its place are told.
            line["error"] = type(error).__name__
            line["where"] = [
                f"{Path(at.filename).name}:{at.lineno} {at.name}" for at in extract_tb(error.__traceback__)
            ]
        return _as_json(line)


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"glycue": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}
