"""The fastest peer: a HealthChain service that reads three values and applies one formula, whose numbers are arbitrary.

It runs in an environment of its own.
"""

import logging
import math
from pathlib import Path

from healthchain.fhir import prefetch_to_bundle
from healthchain.gateway import CDSHooksService, HealthChainAPI
from healthchain.gateway.cds import CDSHooksConfig
from healthchain.io import Dataset
from healthchain.io.containers.featureschema import FeatureSchema
from healthchain.models import CDSRequest, CDSResponse

_SCHEMA = Path(__file__).with_suffix(".yaml")


def as_documented():
    """With its defaults, and the schema given as a path, like the example of `from_fhir_bundle`."""
    return _app(_SCHEMA, extras=True)


def tuned():
    """With its events, CORS and logging off, and the schema read once."""
    logging.disable(logging.WARNING)
    return _app(FeatureSchema.from_yaml(_SCHEMA), extras=False)


def _app(schema, *, extras):
    service = CDSHooksService(CDSHooksConfig(base_path=""), use_events=extras)

    @service.hook("patient-view", id="diabetes-screening")
    def screen(request: CDSRequest) -> CDSResponse:
        values = Dataset.from_fhir_bundle(prefetch_to_bundle(request.prefetch), schema, "last").data
        if values.empty:
            return CDSResponse(cards=[])
        row = values.iloc[0]
        risk = 1 / (1 + math.exp(6 - 0.04 * row["glucose"] - 0.08 * row["bmi"] + 0.02 * row["hdl"]))
        return CDSResponse(cards=[{"summary": f"{risk:.0%} risk", "indicator": "info", "source": {"label": "Peer"}}])

    app = HealthChainAPI(enable_cors=extras, enable_events=extras)
    app.register_service(service, path="")
    return app
