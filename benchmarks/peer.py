"""The fastest peer: a HealthChain service that reads three values and applies one formula, whose numbers are arbitrary.

It runs in an environment of its own, with its events, CORS and logging off.
"""

import logging
import math

from healthchain.fhir import prefetch_to_bundle
from healthchain.gateway import CDSHooksService, HealthChainAPI
from healthchain.gateway.cds import CDSHooksConfig
from healthchain.io import Dataset
from healthchain.io.containers.featureschema import FeatureSchema
from healthchain.models import CDSRequest, CDSResponse

_CODES = {"glucose": "2345-7", "bmi": "39156-5", "hdl": "2085-9"}
_FEATURES = {
    name: {"fhir_resource": "Observation", "code": code, "code_system": "http://loinc.org"}
    for name, code in _CODES.items()
}
_SCHEMA = FeatureSchema.from_dict({"name": "three values", "version": "1", "features": _FEATURES})

logging.disable(logging.WARNING)
service = CDSHooksService(CDSHooksConfig(base_path=""), use_events=False)


@service.hook("patient-view", id="diabetes-screening")
def screen(request: CDSRequest) -> CDSResponse:
    values = Dataset.from_fhir_bundle(prefetch_to_bundle(request.prefetch), _SCHEMA, "last").data
    if values.empty:
        return CDSResponse(cards=[])
    row = values.iloc[0]
    risk = 1 / (1 + math.exp(6 - 0.04 * row["glucose"] - 0.08 * row["bmi"] + 0.02 * row["hdl"]))
    return CDSResponse(cards=[{"summary": f"{risk:.0%} risk", "indicator": "info", "source": {"label": "Peer"}}])


app = HealthChainAPI(enable_cors=False, enable_events=False)
app.register_service(service, path="")
