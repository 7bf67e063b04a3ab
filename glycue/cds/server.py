"""Running the service under uvicorn."""

import gc
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import uvicorn
from fastapi import FastAPI
from uvicorn.config import LOGGING_CONFIG

from glycue.cds.app import create_app
from glycue.ehr.addresses import is_loopback
from glycue.errors import GlycueError
from glycue.settings import load_settings


def run(host: str, port: int, workers: int) -> None:
    # A mistake in the settings is reported once and plainly, not by each worker with a traceback.
    settings = load_settings()
    create_app(settings)
    log = logging.getLogger("glycue")
    if settings.as_of:
        log.warning(
            "Reading every record as on %s: later results are ignored. Use as_of for test data only.", settings.as_of
        )
    if not is_loopback(host):
        log.warning("Glycue checks no caller and has no TLS: put it behind a proxy that does.")
    log_config = deepcopy(LOGGING_CONFIG)
    log_config["loggers"]["glycue"] = {"handlers": ["default"], "level": "INFO", "propagate": False}
    uvicorn.run(
        f"{__name__}:worker_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        log_config=log_config,
    )


def worker_app() -> FastAPI:
    app = create_app()
    # Otherwise every large chart has the collector walk all that was loaded at start-up.
    gc.freeze()
    return app


@contextmanager
def in_background(app: FastAPI, port: int = 0) -> Iterator[str]:
    """Serve on loopback for the length of the block, which is given the base address."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise GlycueError("The service did not start.")
                time.sleep(0.01)
            yield address
        finally:
            server.should_exit = True
            thread.join()
