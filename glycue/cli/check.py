"""`glycue check`. Nothing is wrapped, so that a query can be copied as it stands."""

import asyncio
from collections.abc import Iterator
from contextlib import closing

from glycue.cds.service import SERVICE_ID, prefetch_of
from glycue.chart.code_systems import LOCAL
from glycue.ehr.client import Connections, FetchError
from glycue.ehr.issuers import Issuer
from glycue.ehr.keys import KeySet
from glycue.ehr.presets import PRESETS
from glycue.errors import GlycueError
from glycue.hook_request import HOOKS
from glycue.pipeline import Pipeline
from glycue.screening.assessment import LabTest
from glycue.settings import Settings
from glycue.store.database import Database


def run_check(settings: Settings) -> bool:
    """Prints the checks and what to enter in the EHR, and returns whether all is well."""
    pipeline = Pipeline(settings)
    findings = [*_choices(pipeline), *(asyncio.run(_keys(issuer)) for issuer in settings.issuers), _store(settings)]
    for is_well, sentence in findings:
        print(f"{'ok    ' if is_well else 'FAILED'}  {sentence}")
    address = f"{settings.public_url or 'http://127.0.0.1:8000'}/cds-services/{SERVICE_ID}"
    print(f"\nService address, for {', '.join(HOOKS)}:\n{address}\n\nFeedback address:\n{address}/feedback")
    print("\nPrefetch, as a key and then its query. Enter each query whole, on one line:")
    for key, query in prefetch_of(pipeline).items():
        print(f"\n{key}\n{query}")
    return all(is_well for is_well, _ in findings)


def _choices(pipeline: Pipeline) -> Iterator[tuple[bool, str]]:
    settings, thresholds = pipeline.settings, pipeline.policy.thresholds
    models = (
        f"{model.id} from {model.show(thresholds.get(model.id, model.threshold))}"
        for model in pipeline.policy.models_in_use
    )
    yield True, f"The settings are valid. Models: {', '.join(models)}."
    yield True, "Silent mode: no card is shown." if settings.silent else "Cards are shown."
    offered = {
        LabTest.HBA1C,
        LabTest.FASTING_GLUCOSE,
        *(each.test for each in settings.groups.values() if each.enabled),
    }
    uncoded = [f"orders.{test.key}" for test in LabTest if test in offered and not settings.orders.is_own(test)]
    if uncoded and PRESETS[settings.ehr].needs_order_codes:
        yield (
            False,
            f"This EHR orders only from the site's own list. Give the item to order in {' and '.join(uncoded)}.",
        )
    if PRESETS[settings.ehr].needs_order_codes and settings.rules.refer and not settings.orders.has_own_referral:
        yield True, "This EHR may not take the referral's standard code. Set orders.referral, or rules.refer = false."
    in_ehr = {each.concept for each in settings.local_codes if each.system != LOCAL}
    if extract_only := sorted({each.concept for each in settings.local_codes} - in_ehr):
        yield (
            not settings.issuers,
            f'The local codes of {", ".join(extract_only)} have the system "{LOCAL}", which only an extract uses. '
            "For the service, list them under the system that the EHR sends.",
        )
    if settings.as_of:
        yield not settings.issuers, f"as_of is set, so every result after {settings.as_of} is ignored."
    if settings.development_without_authentication:
        yield True, "For development: whoever can reach the port is answered."
    elif not settings.issuers:
        yield True, "No issuer is listed, so only direct calls from this machine are answered."


async def _keys(issuer: Issuer) -> tuple[bool, str]:
    connections = Connections()
    try:
        keys = await KeySet(issuer, connections).read()
    except FetchError as error:
        return False, f"The keys of {issuer.iss} cannot be used: {error}."
    finally:
        await connections.close()
    servers = ", ".join(issuer.fhir_servers) or "no FHIR server"
    return bool(keys), f"{issuer.iss} has {len(keys)} keys, and Glycue may fetch for it from {servers}."


def _store(settings: Settings) -> tuple[bool, str]:
    try:
        with closing(Database(settings.database)) as database:
            database.check()
    except GlycueError as error:
        return False, str(error)
    if not database.may_exist():
        return True, f"There is no store yet ({database}). The service will start an empty one."
    return True, f"The store ({database}) can be used."
