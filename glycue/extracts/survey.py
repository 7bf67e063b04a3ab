"""The evidence about an extract's local codes, for `glycue map`."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from math import isfinite

import pyarrow as pa

from glycue.chart.notes import UnusableError
from glycue.chart.results import Quantity, as_number
from glycue.chart.terminology import Terminology
from glycue.extracts.extract import Extract
from glycue.mapping.evidence import SAMPLE, Evidence, Reading, Survey, Use
from glycue.mapping.labels import label_for

_USES = {"results": Use.RESULT, "diagnoses": Use.DIAGNOSIS, "medications": Use.DRUG, "procedures": Use.PROCEDURE}
_TIMES_KEPT = 2
"""More are offered than are kept, so that a sample can tell that it is not whole."""


def survey_of(extract: Extract, terminology: Terminology) -> Survey:
    survey, local = Survey(), dict[int, Evidence]()
    for place, entry in enumerate(extract.entries):
        if label := label_for(_USES[entry.table], entry.code, terminology):
            local[place] = survey[label]
            local[place].count += extract.rows_of_entry[place]
    extract.db.register("local", pa.table({"entry": pa.array(list(local), pa.int32())}))
    for table in {extract.entries[place].table for place in local}:
        rows = f"rows_of_{table} join local using (entry)"
        patients = f"select distinct entry, hash(patient) >> 1 as key from {rows}"
        for place, keys in extract.db.sql(
            f"select entry, min(key, {_TIMES_KEPT * SAMPLE}) from ({patients}) group by 1"
        ).fetchall():
            for key in keys:
                local[place].patients.put(key, None)
    results = {place: evidence for place, evidence in local.items() if extract.entries[place].table == "results"}
    for size in {evidence.draws.size for evidence in results.values()}:
        _sample_draws(extract, {place: own for place, own in results.items() if own.draws.size == size}, size)
    for evidence in survey.values():
        evidence.patients.trim()
        evidence.draws.trim()
    survey.prune()
    return survey


def _sample_draws(extract: Extract, wanted: Mapping[int, Evidence], size: int) -> None:
    """Fills the samples of one size, of results by the place of their entry."""
    extract.db.register("wanted", pa.table({"entry": pa.array(list(wanted), pa.int32())}))
    draws = f"min(row(hash(patient, day) >> 1, number, text), {_TIMES_KEPT * size})"
    query = f"select entry, {draws} from rows_of_results join wanted using (entry) group by 1"
    for place, sample in extract.db.sql(query).fetchall():
        unit, specimen = extract.entries[place].unit, extract.specimens[place]
        for key, number, text in sample:
            wanted[place].draws.put(key, _reading(text or number, unit, specimen))


@lru_cache(maxsize=2**14)
def _reading(value: float | str | None, unit: str | None, specimen: str) -> Reading:
    quantity = Quantity(None, None, unit)
    with suppress(UnusableError):
        quantity = as_number(Quantity(value, None, unit))
    number = quantity.value if isinstance(quantity.value, float) and isfinite(quantity.value) else None
    return Reading(number, quantity.unit or "", specimen)
