"""Real servers on loopback: PostgreSQL, any other program, and Glycue as a user starts it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found


@contextmanager
def listening(port, *command, cwd):
    """Runs a program until the end of the block, which begins once it listens."""

    def is_up():
        assert process.poll() is None, (cwd / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (cwd / "log").open("w") as log, subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log) as process:
        try:
            until(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


class Postgres:
    def __init__(self, programs):
        self.programs, self.port, self._numbers = programs, free_port(), count()
        self.folder = Path(tempfile.mkdtemp())
        # It refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        subprocess.run([self.programs / program, *arguments], cwd=self.folder, user=self.user, check=True, stdout=-3)

    def start(self):
        options = f"-c port={self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self.run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options={options}")

    def stop(self):
        """As in a crash."""
        self.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def sql(self, statement, url=None):
        self.run("psql", url or f"postgresql://postgres@127.0.0.1:{self.port}", "--command", statement)

    def new_database(self):
        self.sql(f"CREATE DATABASE {(name := f'store{next(self._numbers)}')}")
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"


class Running:
    def __init__(self, process, http, log):
        self.process, self.http, self._log = process, http, log

    @property
    def log(self):
        return self._log.read_text()

    def events(self, name):
        return [line for line in map(json.loads, self.log.splitlines()) if line["event"] == name]

    def workers(self):
        started = {line["pid"] for line in self.events("Application startup complete.")}
        return [child for child in psutil.Process(self.process.pid).children() if child.pid in started]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


@contextmanager
def serving(*options, port=None, workers=1, **settings):
    """Each keyword is a setting. Every request has a new connection, so that either worker may get it."""
    port = port or free_port()
    variables = {f"GLYCUE_{name.upper()}": x if isinstance(x, str) else json.dumps(x) for name, x in settings.items()}
    command = [sys.executable, "-m", "glycue", "serve", *map(str, ("--port", port, "--workers", workers, *options))]
    unpooled = httpx.Limits(max_keepalive_connections=0)
    with (
        tempfile.TemporaryDirectory() as folder,
        (log := Path(folder) / "log").open("w") as file,
        subprocess.Popen(
            command, env=os.environ | variables | {"TMPDIR": folder}, stdout=file, stderr=file, start_new_session=True
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, limits=unpooled, timeout=30) as http,
    ):
        running = Running(process, http, log)

        def is_up():
            assert process.poll() is None, running.log
            with suppress(httpx.TransportError):
                return running.log.count("startup complete") == workers and http.get("/healthz").is_success

        try:
            until(is_up)
            yield running
        finally:
            running.kill()
