"""`glycue demo`: real calls to a real service, about made-up patients."""

import time
from contextlib import suppress

import httpx
from pydantic import SecretStr

from glycue.api import assess
from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.cds.service import SERVICE_ID
from glycue.cli.display import show_card
from glycue.cli.terminal import console
from glycue.demo import DEMO_DAY, demo_requests
from glycue.settings import Settings
from glycue.store.engines import IN_MEMORY


def run_demo(port: int, *, keep_serving: bool) -> None:
    settings = Settings.model_construct(as_of=DEMO_DAY, database_url=SecretStr(IN_MEMORY))
    with in_background(create_app(settings), port) as address, httpx.Client(trust_env=False) as ehr:
        console().print(f"Opening the charts of made-up patients, as on {DEMO_DAY}.")
        for name, request in demo_requests():
            console().print(f"\n{name}", style="bold")
            cards = ehr.post(f"{address}/cds-services/{SERVICE_ID}", json=request).raise_for_status().json()["cards"]
            for card in cards:
                show_card(card)
            if not cards:
                console().print(f"No card. {assess(request, settings=settings).reasons[0]}")
        if keep_serving:
            console().print(f"\nThe service is running: open {address}/cds-services. Ctrl+C stops it.")
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(1)
        else:
            console().print("\nNext, run `glycue serve` and open http://127.0.0.1:8000/cds-services.")
