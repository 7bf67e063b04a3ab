"""`glycue demo`: real calls to a real service, about made-up patients."""

import time
from contextlib import suppress

from glycue.api import assess
from glycue.cli.display import show_card
from glycue.cli.terminal import console
from glycue.demo import DEMO_DAY, PATIENTS
from glycue.demo.clinic import clinic


def run_demo(port: int, *, keep_serving: bool) -> None:
    console().print(f"Opening the charts of made-up patients, as on {DEMO_DAY}.")
    with clinic() as (ehr, settings):
        for patient in PATIENTS:
            console().print(f"\n{ehr.records.name(patient)}", style="bold")
            for card in (cards := ehr.workstation.cards(patient)):
                show_card(card)
            if not cards:
                why = assess(ehr.workstation.hook_request(patient), settings=settings).reasons[0]
                console().print(f"No card. {why}")
    if not keep_serving:
        console().print("\nTo try the cards, the app and the monitor in a browser, run `glycue demo --stay`.")
        return
    # A clinic of its own, so that the monitor starts from nothing.
    with clinic(port) as (ehr, _), suppress(KeyboardInterrupt):
        console().print(
            f"\nOpen {ehr.address}/ for a stand-in EHR with these patients. Ctrl+C stops it.", soft_wrap=True
        )
        while True:
            time.sleep(1)
