"""Server CPU for one patient-view call, beside the fastest peer and the floor.

    python -m benchmarks.hook PEERS_PYTHON [DATA]

All get the same bodies, and take turns in each round. Each call is about a new patient.
"""

import platform
import sys
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks import charts, servers
from tests.signing import Signer

SIZES = {20: 100, 200: 50, 2000: 10}
"""Observations in a chart, and the calls in one round."""
ROUNDS = 20
OURS = "Glycue"
PEERS = {"HealthChain 0.14.4": "as_documented", "HealthChain 0.14.4, tuned": "tuned"}


def cpu_ms(server, bodies, calls):
    before = server.cpu_seconds()
    for body in islice(cycle(bodies), calls):
        server.cards(charts.of_a_new_patient(body))
    return (server.cpu_seconds() - before) / calls * 1000


def start(stack, peers_python):
    folder = stack.enter_context(TemporaryDirectory())
    signers = {OURS: None, f"{OURS}, RS384 JWTs": Signer(algorithm="RS384"), f"{OURS}, ES384 JWTs": Signer()}
    every = {
        **{
            name: servers.under_uvicorn("--factory", f"benchmarks.peer:{app}", python=peers_python)
            for name, app in PEERS.items()
        },
        **{
            name: servers.glycue(f"sqlite:///{folder}/{place}.sqlite3", charts.TODAY, signer)
            for place, (name, signer) in enumerate(signers.items())
        },
        "bare FastAPI and msgspec": servers.under_uvicorn("benchmarks.floor:app"),
    }
    return {name: stack.enter_context(server) for name, server in every.items()}


def workloads(running, data):
    templates = running[OURS].templates()
    for size, calls in SIZES.items():
        body = charts.made_up(templates, size)
        assert "routine-ehr" in running[OURS].cards(body)[0]["source"]["url"]
        assert all(running[peer].cards(body)[0]["summary"][0].isdigit() for peer in PEERS)
        yield f"{size:,}", [body], calls
    if bodies := list(charts.synthea(templates, Path(data) / "fhir" / "synthea")):
        yield "Synthea", bodies, len(bodies)


def main(peers_python, data="none"):
    columns = {}
    with ExitStack() as stack:
        running = start(stack, peers_python)
        for heading, bodies, calls in workloads(running, data):
            # The first round warms up.
            rounds = [[cpu_ms(server, bodies, calls) for server in running.values()] for _ in range(1 + ROUNDS)][1:]
            means = dict(zip(running, map(mean, zip(*rounds, strict=True)), strict=True))
            columns[f"{heading} ({mean(map(len, bodies)) / 1000:,.0f} kB)"] = means
    print(f"Server CPU for one call, in ms: the mean of {ROUNDS} rounds, on Python {platform.python_version()}\n")
    print(f"| observations | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in running:
        print(row(name, (f"{ms[name]:.2f}" for ms in columns.values())))
    for peer in PEERS:
        print(row(f"{OURS} as a share of {peer}", (f"{ms[OURS] / ms[peer]:.0%}" for ms in columns.values())))


def row(name, cells):
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    main(*sys.argv[1:])
