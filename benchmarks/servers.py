"""Services as processes of their own, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx
import psutil

from tests.servers import free_port, until
from tests.signing import Signer

HOOK = "/cds-services/diabetes-screening"


class Server(NamedTuple):
    process: psutil.Process
    http: httpx.Client
    signer: Signer | None

    def headers(self, path=HOOK):
        return {"Content-Type": "application/json"} | (self.signer.headers(path) if self.signer else {})

    def call(self, body):
        return self.http.post(HOOK, content=body, headers=self.headers())

    def cards(self, body):
        return self.call(body).raise_for_status().json()["cards"]

    def templates(self):
        return self.http.get("/cds-services", headers=self.headers("/cds-services")).json()["services"][0]["prefetch"]

    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())


def glycue(database_url, as_of, signer=None, workers=1):
    settings = {"database_url": database_url, "as_of": str(as_of)} | (signer.settings() if signer else {})
    variables = {f"GLYCUE_{name.upper()}": x if isinstance(x, str) else json.dumps(x) for name, x in settings.items()}
    return _running([sys.executable, "-m", "glycue", "serve", "--workers", str(workers)], variables, signer)


def under_uvicorn(*app, python=sys.executable):
    return _running([python, "-m", "uvicorn", *app, "--no-access-log"], {}, None)


@contextmanager
def _running(command, variables, signer):
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([*command, "--port", str(port)], env=os.environ | variables, **quiet) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):

        def answers():
            assert process.poll() is None, f"{command} ended"
            with suppress(httpx.TransportError):
                return http.get("/healthz")

        try:
            until(answers)
            yield Server(psutil.Process(process.pid), http, signer)
        finally:
            process.terminate()
