"""The searches that bring a patient's record, generated from the predictor declarations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple
from urllib.parse import quote

from glycue.chart.code_systems import SNOMED
from glycue.chart.results import grows_old
from glycue.chart.terminology import Terminology
from glycue.fhir_mappers.encounters import ACUTE_CLASSES
from glycue.predictors.catalogue import PREDICTORS

PATIENT_TOKEN = "{{context.patientId}}"
_PAGE_SIZE = "&_count=200"  # The most that Oracle gives.


class Source(NamedTuple):
    """The FHIR search for one part of the record."""

    resource_type: str
    extra_concepts: tuple[str, ...] = ()
    """Value sets that the rules need, beside those of the predictors that name this source."""
    filters: str = ""
    epic_parts: tuple[str, ...] = ()
    """The parts of its type that it needs, of those that Epic grants one by one. With none listed, any is needed."""


def _labs(*extra_concepts: str) -> Source:
    return Source("Observation", extra_concepts, epic_parts=("Labs",))


# HbA1c and glucose have searches of their own, so that years of vital signs cannot push them off page one.
SOURCES = {
    "patient": Source("Patient"),
    "conditions": Source("Condition", epic_parts=("Problems", "Encounter Diagnosis")),
    "hba1c": _labs("hba1c_other", "hba1c_jds", "hba1c_order"),
    "glucose": _labs("two_hour_glucose", "glucose_after_load", "fasting_status", "fasting_glucose_order"),
    "meterGlucose": _labs("meter_glucose", "meter_fasting_glucose"),
    "chemistry": _labs(),
    "bloodCount": _labs(),
    "bodySize": Source("Observation", epic_parts=("Vitals",)),
    # Oracle finds a blood pressure only by the code of its panel.
    "bloodPressure": Source("Observation", ("bp_panel",), epic_parts=("Vitals",)),
    "socialHistory": Source(
        "Observation",
        ("pregnancy_status", "due_date"),
        epic_parts=("Social History", "Smoking History"),
    ),
    "medicationRequests": Source("MedicationRequest"),
    "medicationStatements": Source("MedicationStatement"),
    "orders": Source("ServiceRequest", epic_parts=("Orders",)),
    "procedures": Source("Procedure", epic_parts=("Orders", "Surgeries")),
    "familyHistory": Source("FamilyMemberHistory"),
    "admissions": Source("Encounter", filters=f"&class={','.join(ACUTE_CLASSES)}"),
}
ALWAYS_ASKED = ("patient", "conditions", "hba1c", "glucose")
"""A decision can depend on these, so a site cannot leave them out."""
LOINC_ONLY = ("glucose", "chemistry")
"""With their SNOMED CT codes, these searches would leave no room for local ones under the limit of some servers."""
_NEVER_BOUNDED = ("hba1c", "glucose", "meterGlucose", "socialHistory")
"""Nearly all that these bring is read however old it is."""
_ESCAPES = {ord(special): f"\\{special}" for special in "\\$,|"}
_MOST_READ_FURTHER = 5
_LONGEST_LINK = 6000
"""Tomcat allows 8 kB for the request line and the headers together, and a token can take 2 kB."""


class Further(NamedTuple):
    """What is worth fetching only once the searches by code have left a decision open. All are links."""

    labs: str
    """Every recent laboratory result, of which those that may be tests of blood sugar are kept."""
    earlier_records: list[str]
    encounters: list[str]


class JoinedSearches:
    """The searches that stand in for those of several sources of Observations, when Glycue does the fetching."""

    def __init__(self, terminology: Terminology, *, takes_count: Collection[str], finds_undated: bool) -> None:
        self._page_size = _PAGE_SIZE if "Observation" in takes_count else ""
        self._tokens, self._lasting = dict[str, list[str]](), dict[str, list[str]]()
        for key in (key for key, source in SOURCES.items() if source.resource_type == "Observation"):
            may_bound = finds_undated and key not in _NEVER_BOUNDED
            lasting = (each for each in _concepts(key) if not (may_bound and grows_old(each)))
            self._tokens[key] = _tokens(key, _concepts(key), terminology)
            self._lasting[key] = _tokens(key, lasting, terminology)

    def links(self, keys: Collection[str], patient_id: str, since: date) -> list[str]:
        """What brings all that the rules read of these sources, if it takes fewer searches than they do apart.

        Results that grow old are asked for from `since`, and so are those that the server has no date for.
        """
        tokens = {token for key in keys for token in self._tokens[key]}
        aging = tokens.difference(*(self._lasting[key] for key in keys))
        bounded = [(tokens - aging, ""), (aging, f"&date=ge{since}"), (aging, "&date:missing=true")]
        search = f"Observation?patient={PATIENT_TOKEN}&code="
        for searches in (bounded, [(tokens, "")]):
            links = [
                link_for(f"{search}{','.join(sorted(codes))}{bound}{self._page_size}", patient_id)
                for codes, bound in searches
                if codes
            ]
            if len(links) < len(keys) and all(len(link) <= _LONGEST_LINK for link in links):
                return links
        return []


def part_of_record(resource_type: str) -> str:
    """What a lost resource of this type may have belonged to."""
    parts = [key for key, source in SOURCES.items() if source.resource_type == resource_type]
    return parts[0] if len(parts) == 1 else "results" if parts else "other"


def templates(terminology: Terminology, *, absent: Collection[str], takes_count: Collection[str]) -> dict[str, str]:
    """Prefetch templates by key.

    None filters by status, which servers leave blank, or by date, for which CDS Hooks 2.0 has no arithmetic.
    """
    return {
        key: _search(key, terminology) + (_PAGE_SIZE if source.resource_type in takes_count else "")
        for key, source in SOURCES.items()
        if key not in absent
    }


def further_searches(
    site: Mapping[str, str], patient_id: str, earlier_ids: Sequence[str], since: date, *, with_visits: bool
) -> Further:
    """The further searches for one patient, given the site's templates."""
    recent = f"patient={PATIENT_TOKEN}&date=ge{since}"
    page_size = _PAGE_SIZE if site["hba1c"].endswith(_PAGE_SIZE) else ""
    return Further(
        link_for(f"Observation?{recent}&category=laboratory{page_size}", patient_id),
        [link_for(site[key], one) for one in earlier_ids[:_MOST_READ_FURTHER] for key in site if key != "patient"],
        [link_for(f"Encounter?{recent}", patient_id)] if with_visits else [],
    )


def link_for(template: str, patient_id: str) -> str:
    """A template as an address to fetch. Tomcat refuses a raw |, and some proxies collapse //."""
    path, mark, query = template.replace(PATIENT_TOKEN, quote(patient_id, safe="")).partition("?")
    return path + mark + quote(query, safe="%&=,")


def _search(key: str, terminology: Terminology) -> str:
    source = SOURCES[key]
    if source.resource_type == "Patient":
        return f"Patient/{PATIENT_TOKEN}"
    search = f"{source.resource_type}?patient={PATIENT_TOKEN}{source.filters}"
    if source.resource_type != "Observation":
        return search
    return f"{search}&code={','.join(_tokens(key, _concepts(key), terminology))}"


def _concepts(key: str) -> list[str]:
    return [*(name for name, predictor in PREDICTORS.items() if predictor.source == key), *SOURCES[key].extra_concepts]


def _tokens(key: str, concepts: Iterable[str], terminology: Terminology) -> list[str]:
    """The codes of these concepts, as the search of this source names them."""
    codes = terminology.observations.codes(concepts)
    return [
        f"{_literal(system)}|{_literal(code)}" for system, code in codes if system != SNOMED or key not in LOINC_ONLY
    ]


def _literal(text: str) -> str:
    """A local code can hold characters that mean something to FHIR search, or to a URL."""
    return quote(text.translate(_ESCAPES), safe=":/")
