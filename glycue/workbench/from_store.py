"""Recalibrating on the outcomes that the service and population runs have recorded."""

from contextlib import closing
from dataclasses import replace
from datetime import date
from typing import Any

from glycue.errors import InputError
from glycue.models.model import Model
from glycue.models.registry import fingerprint
from glycue.settings import Settings
from glycue.store import totals
from glycue.store.database import Database
from glycue.workbench.data.tables import read_dataset
from glycue.workbench.recalibration import recalibrate
from glycue.workbench.results import Recalibrated

_CAUTION = (
    "Those who were tested are not a random sample: they were chosen by a card, a worklist or a clinician. "
    "The new risks may not hold for everyone else, least of all below the threshold."
)


def recalibrate_from_store(
    settings: Settings, model: Model, arm: str, since: date | None, **options: Any
) -> Recalibrated:
    """Recalibrate the risks that this version of the model gave at the time, by default over the monitor's period."""
    if not totals.predicts_the_outcome(model):
        raise InputError(
            f"The store holds HbA1c results, and the outcome of {model.id} is another: {model.card.outcome}"
        )
    today = settings.as_of or date.today()
    since, version = since or min(totals.quarters(today).values()), fingerprint(model)
    with closing(Database.existing(settings.database)) as database:
        rows = database.transact(lambda connection: totals.predictions(connection, arm, version, since))
    if not rows:
        raise InputError(
            f"The store ({database}) has no {arm} outcomes since {since} for version {version[:8]} of {model.id}. "
            "Give --model as it is in the service's settings."
        )
    data = replace(read_dataset(rows, name=f"the {arm} outcomes of {since} to {today}"), outcome_is=totals.OUTCOME)
    found = recalibrate(data, model, risks=data.extra("risk"), **options)
    found.findings.insert(1, _CAUTION)
    return found
