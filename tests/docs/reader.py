"""A reader's terminal, in a folder with the files that the docs suppose them to have."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import httpx
import numpy as np

from glycue.ehr.private_keys import write_key_pair
from tests.docs.manual import ROOT
from tests.fake_ehr import FakeEhr, cards
from tests.population.exports import by_type, of, write
from tests.population.long_tables import flattened, save
from tests.records import TODAY, bmi, condition, full_panel, hba1c, patient
from tests.servers import free_port, until
from tests.web import monitoring
from tests.workbench.people import people

# Python runs this at start-up, so an example that reached for another host would fail.
_LOOPBACK_ONLY = """
import sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in {"127.0.0.1", "localhost", None}:
        raise RuntimeError(f"An example may not call {arguments[0]}.")

sys.addaudithook(refuse_other_hosts)
"""
# With its keys in a file, so that `check` fetches nothing.
_SITE = """
public_url = "https://glycue.example.org"
issuers = [{iss = "https://ehr.example.org", jwks_file = "ehr.public.json"}]
"""


def make_files(folder):
    """Gives the uuid of a card in the store."""
    (folder / "glycue").symlink_to(ROOT / "glycue")
    (folder / "start-up").mkdir()
    (folder / "start-up" / "sitecustomize.py").write_text(_LOOPBACK_ONLY)
    (folder / "site.toml").write_text(_SITE)
    write_key_pair(folder / "ehr.json")
    _tables(folder)
    _export(folder)
    return _store(f"sqlite:///{folder}/store.sqlite3")


def _tables(folder):
    table = people(800).drop(columns="smoking").assign(family_history=False, inactive=False)
    table.to_csv(folder / "patients.csv", index=False)
    table.head(20).to_excel(folder / "patients.xlsx", index=False)
    table.assign(earlier_hba1c=np.resize([5, 5.3, 5.6, np.nan], len(table))).to_csv(
        folder / "validation.csv", index=False
    )
    rng = np.random.default_rng(0)
    cohort = table[["age", "sex", "race", "bmi"]].assign(
        hdl=rng.normal(50, 8, len(table)).round(),
        total_cholesterol=rng.normal(200, 25, len(table)).round(),
        diabetes=table["outcome"],
        years=np.where(table["outcome"], 2, 5),
        clinic=rng.choice(["north", "south"], len(table)),
    )
    cohort.to_csv(folder / "cohort.csv", index=False)


def _export(folder):
    records = (
        of(
            f"p{row.Index}",
            patient(row.age + 2),
            bmi(row.bmi, "2023-01-10"),
            hba1c(6 if row.outcome else 5.2, "2023-06-01"),
        )
        for row in people(200).itertuples()
    )
    diagnosis = of("p0", condition("I10"))
    write(folder / "export", by_type(resources := [*diagnosis, *(each for record in records for each in record)]))
    tables = flattened(resources)
    save(tables | {"patients": [row | {"payer": "Medicare"} for row in tables["patients"]]}, folder / "extract")


def _store(url):
    # The commands run on today's date, and the monitor's period ends there.
    lately = (TODAY - date.today()).days + 10
    monitoring.fill(url, *(monitoring.people(100, cases, lately, risk=cases / 80) for cases in (20, 40, 60)))
    [card] = cards(FakeEhr(*full_panel(), database_url=url).open_chart())
    return card["uuid"]


class Terminal:
    """Port 8000 in an example stands for a free one."""

    def __init__(self, folder, card):
        self._folder, self._server = folder, None
        self._address = f"127.0.0.1:{free_port()}"
        self._variables = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(folder / "start-up"),
            "GLYCUE_DATABASE_URL": f"sqlite:///{folder}/store.sqlite3",
            "CARD_UUID": card,
            "no_proxy": "*",
        }

    def python(self, code):
        return self._output([sys.executable, "-P", "-c", code])

    def shell(self, script):
        """A service runs on after its block, until the next one starts."""
        port = self._address.partition(":")[2]
        script = script.replace("127.0.0.1:8000", self._address).replace("glycue serve", f"glycue serve --port {port}")
        command = ["bash", "-euo", "pipefail", "-c", script.replace("curl ", "curl --fail-with-body ")]
        return self._serve(command) if "glycue serve" in script else self._output(command)

    def close(self):
        if server := self._server:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()
            until(lambda: not self._is_ready())
            self._server = None

    def _output(self, command):
        done = subprocess.run(
            command, cwd=self._folder, env=self._variables, input="", capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def _serve(self, command):
        self.close()
        with (log := self._folder / "serve.log").open("w") as file:
            server = self._server = subprocess.Popen(
                command, cwd=self._folder, env=self._variables, stdout=file, stderr=file, start_new_session=True
            )
        until(lambda: server.poll() is not None or self._is_ready())
        assert server.poll() is None, f"{command[-1]}\n{log.read_text()}"
        return log.read_text()

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{self._address}/readyz", trust_env=False).is_success
