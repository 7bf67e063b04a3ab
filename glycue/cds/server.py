"""Running the service under uvicorn."""

import gc
import logging
import logging.config
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from math import ceil
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI

from glycue.cds.app import create_app
from glycue.cds.http_protocol import HttpConnection
from glycue.cds.observability import LOG_CONFIG, SHARED_FOLDER
from glycue.ehr.addresses import is_loopback
from glycue.errors import GlycueError, SettingsError
from glycue.settings import Settings, load_settings

_GRACE = 10
"""Seconds that calls under way get on shutdown, beyond their fetching."""


def run(host: str, port: int, workers: int) -> None:
    # A mistake in the settings is reported once and plainly, not by each worker with a traceback.
    settings = load_settings()
    if not (settings.issuers or settings.development_without_authentication or is_loopback(host)):
        raise SettingsError(
            "No issuer is listed, so Glycue would answer anyone, and listens only on loopback. "
            "To serve other machines, list the EHR under issuers: see docs/going-live.md."
        )
    with closing(create_app(settings).state.database) as database:
        database.check()
        database.transact(lambda _: None)
    logging.config.dictConfig(LOG_CONFIG)
    _announce(settings, str(database))
    with TemporaryDirectory(prefix="glycue-metrics-") if workers > 1 else nullcontext() as folder:
        if folder:
            os.environ[SHARED_FOLDER] = folder
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http=HttpConnection,
            log_config=LOG_CONFIG,
            # Its lines hold addresses, and `Observed` writes ours.
            access_log=False,
            # The peer is what it is: no header is believed about that.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=ceil(settings.fetch_timeout) + _GRACE,
        )


def _announce(settings: Settings, store: str) -> None:
    log = logging.getLogger("glycue")
    log.info("starting", extra={"store": store, "issuers": len(settings.issuers), "silent": settings.silent})
    if settings.as_of:
        log.warning("as_of is set, which is for test data: later results are ignored", extra={"as_of": settings.as_of})
    if settings.development_without_authentication:
        log.warning("development_without_authentication is set: whoever can reach the port is answered")


def worker_app() -> FastAPI:
    logging.captureWarnings(True)
    # As the Logging HOWTO advises, for what no line shows.
    logging.logThreads = logging.logMultiprocessing = False
    logging._srcfile = None
    # A small call needs the interpreter a dozen times, and waits this long for it while a large chart is read.
    sys.setswitchinterval(0.0005)
    app = create_app()
    # Otherwise every large chart has the collector walk all that was loaded at start-up.
    gc.freeze()
    # A call makes thousands of objects and hardly a cycle.
    gc.set_threshold(50_000)
    return app


@contextmanager
def in_background(app: FastAPI, port: int = 0) -> Iterator[str]:
    """Serve on loopback for the length of the block, which is given the base address."""
    server = uvicorn.Server(uvicorn.Config(app, http=HttpConnection, log_level="warning", proxy_headers=False))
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
