"""No Docker engine is needed: Compose reads its file, and what that and the Dockerfile would run is run natively."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fake_ehr import HOOK_PATH, FakeEhr, cards
from tests.records import TODAY, bmi
from tests.servers import free_port, serving

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services(tool):
    command = [tool("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)["services"]


def test_nothing_is_published_beyond_loopback_and_nothing_runs_as_root(services):
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"]
    assert int(re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_the_image_is_given_every_file_that_it_copies():
    copied = {name for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.MULTILINE) for name in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def test_the_same_commands_natively(services, postgres):
    given, port = services["database"]["environment"], free_port()
    assert services["glycue"]["environment"]["PGPASSWORD"] == given["POSTGRES_PASSWORD"]
    postgres.sql(f"CREATE USER {given['POSTGRES_USER']} PASSWORD '{given['POSTGRES_PASSWORD']}'")
    postgres.sql(f"CREATE DATABASE {given['POSTGRES_DB']} OWNER {given['POSTGRES_USER']}")
    postgres.run(*services["database"]["healthcheck"]["test"][1:], f"--port={postgres.port}")
    settings = {
        name.removeprefix("GLYCUE_"): value.replace("database:5432", f"127.0.0.1:{postgres.port}")
        for name, value in services["glycue"]["environment"].items()
        if name.startswith("GLYCUE_")
    }
    target = str(services["glycue"]["ports"][0]["target"])
    health, start = (
        json.loads(command.replace(target, str(port))) for command in re.findall(r"CMD (\[.*\])", DOCKERFILE)
    )
    assert (health[0], start[:2]) == ("python", ["glycue", "serve"])
    with serving(*start[2:], "--as-of", TODAY, port=port, workers=2, **settings) as server:
        assert cards(server.http.post(HOOK_PATH, json=FakeEhr(bmi(34)).request()))
        assert "PostgreSQL" in server.events("starting")[0]["store"]
        assert subprocess.run([sys.executable, *health[1:]]).returncode == 0
    assert subprocess.run([sys.executable, *health[1:]], capture_output=True).returncode == 1
