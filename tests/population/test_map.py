"""`glycue map`: what it proposes, and the file that it writes."""

import csv
import gzip
import json
import random
import re
import tomllib
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue.chart.results import observed_concept
from glycue.chart.terminology import Terminology
from glycue.mapping.evidence import Evidence, Label, Reading, Survey, Use, patient_key
from glycue.mapping.ranking import ranked_proposals
from glycue.mapping.settings_file import settings_text
from glycue.population.job import Choices, map_export
from tests.cli.test_commands import output, run, words
from tests.population.exports import at_risk, clinic, write
from tests.records import LOINC, RXNORM, SNOMED, ago, coded, condition, observation, order, prescription, resource

LAB, PEOPLE = "urn:lab", 40
TERMINOLOGY = Terminology()


def everyone(make, people=PEOPLE):
    return [make(n) | {"subject": {"reference": f"Patient/n{n}"}} for n in range(people)]


def results(code, name, median, unit, *, people=PEOPLE, spread=0.1, hour=8, **fields):
    """One for each patient. Those of one `hour` are drawn together."""
    chance, when = random.Random(code), f"{ago(months=1)}T{hour:02}:00:00Z"
    values = [round(median * chance.lognormvariate(0, spread), 2) for _ in range(people)]
    return everyone(lambda n: observation(coded(code, LAB, name), values[n], unit, when, **fields), people)


def sodium(**options):
    return results("NA", "Sodium", 140, "mmol/L", **options)


def sugar(name="Glucose", code="X", **options):
    return results(code, name, 105, "mg/dL", **options)


def entries(text):
    """The concept of each code, for those in force and for those commented out."""
    opened = re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text)
    sure, every = ({x["code"]: x["concept"] for x in tomllib.loads(t).get("local_codes", ())} for t in (text, opened))
    return sure, {code: concept for code, concept in every.items() if code not in sure}


def mapped(source, out, **settings):
    map_export(str(source), out, glycue.Settings(**settings), Choices(workers=1))
    glycue.load_settings(out)
    return entries(out.read_text())


@pytest.fixture
def propose(tmp_path):
    def propose(*resources, **settings):
        folder = Path(mkdtemp(dir=tmp_path))
        return mapped(write(folder / "export", {"all.ndjson": resources}), folder / "codes.toml", **settings)

    return propose


SURE = {
    "in a panel": ("glucose", [*sugar(), *sodium()]),
    "of serum": ("glucose", sugar("Glucose [Mass/volume] in Serum or Plasma")),
    "by its specimen": ("glucose", sugar(specimen={"display": "Plasma"})),
    "fasting": ("fasting_glucose", results("X", "Fasting plasma glucose", 5.4, "mmol/L")),
    "not fasting": ("glucose", sugar("Glucose, non-fasting, serum")),
    "a meter's": ("meter_glucose", [*sugar("POC Glucose"), *sodium()]),
    "a meter's, by its method": ("meter_glucose", [*sugar(method={"text": "Glucometer"}), *sodium()]),
    "IFCC": ("hba1c", results("X", "HbA1c (IFCC)", 41, "mmol/mol")),
    "in SI": ("creatinine", [*results("X", "Kreatinin", 80, "umol/L"), *sodium()]),
    "a longer name": ("mchc", results("X", "Mean corpuscular hemoglobin concentration", 335, "g/L")),
    "non-HDL": ("non_hdl", results("X", "Non-HDL Cholesterol", 3.6, "mmol/L")),
    "a count": (
        "lymphocytes",
        [*results("X", "Lymphocytes, absolute", 1.9, "10*9/L"), *results("N", "Neutrophils", 4, "10*9/L")],
    ),
    "a diagnosis": ("hypertension", everyone(lambda _: condition(coded("X", LAB, "Benign HTN")))),
    "an order": ("hba1c_order", everyone(lambda _: order() | {"code": coded("X", LAB, "HEMOGLOBIN A1C")})),
    "a drug": ("sglt2_inhibitor", [prescription(medicationCodeableConcept=coded("X", LAB, "Empagliflozina 10 mg"))]),
}
IN_A_SPECIMEN = {"specimen": {"reference": "Specimen/s"}}
NOT_SURE = {
    "alone": ("glucose", [*sugar(), *sodium(hour=15)]),
    "with blood gases": ("glucose", [*sugar(), *sodium(), *results("O", "pO2", 90, "mmHg")]),
    "with a urinalysis": ("", [*sugar(), *results("G", "Specific gravity", 1.02, None)]),
    "arterial": ("glucose", [*sugar(specimen={"display": "Arterial blood"}), *sodium()]),
    "twice in a panel": ("glucose", [*sugar(), *sugar(code="Y"), *sodium()]),
    "in a rare panel": ("glucose", [*sugar(people=12), *sodium(people=12), *results("K", "K", 4, "mmol/L", people=99)]),
    "after a load": ("glucose_after_load", sugar("Glucose 2 hr, plasma")),
    "in a few": ("glucose", sugar("Serum glucose", people=4)),
    "too scattered": ("glucose", sugar("Serum glucose", spread=0.9)),
    "in the wrong unit": ("glucose", results("X", "Serum glucose", 105, "mmol/L")),
    "with no unit": ("glucose", results("X", "Serum glucose", 5.5, None)),
    "under two names": ("glucose", [*sugar("Serum glucose"), *sugar("Urine glucose", people=1, hour=9)]),
    "with no name": ("mcv", results("X", None, 90, "fL")),
    "by another equation": ("egfr", results("X", "eGFR", 80, "mL/min")),
    "a doubtful diagnosis": ("diabetes", everyone(lambda _: condition(coded("X", LAB, "Diab. review")))),
    "a nameless diagnosis": ("", everyone(lambda _: condition(coded("X", LAB)))),
    "a code for any diagnosis": ("diabetes", [condition(coded("X", LAB, name)) for name in ("HTN", "Type 2 diabetes")]),
    "a short name of a drug": ("biguanide", [resource("Medication", code=coded("X", LAB, "METFORM 500"))]),
    "urine": (None, [*sugar("Glucose, Ur"), *sodium()]),
    "a fluid, by its specimen": (None, [*sugar(specimen={"display": "Pleural fluid"}), *sodium()]),
    "a fluid, by its Specimen": (
        None,
        [*sugar(**IN_A_SPECIMEN), *sodium(), resource("Specimen", id="s", type={"text": "CSF"})],
    ),
    "a percentage": (None, [*results("X", "Lymphocytes", 2.5, "%"), *results("N", "Neutrophils", 60, "%")]),
    "an average": (None, sugar("Estimated average glucose")),
    "a ratio": (None, results("X", "Cholesterol/HDL ratio", 4, None)),
    "another pressure": (None, [condition(coded("X", LAB, "Pulmonary hypertension"))]),
    "a syringe": (None, [prescription(medicationCodeableConcept=coded("X", LAB, "Insulin syringe"))]),
    "of no use": (None, results("X", "Foley output", 120, "mL")),
}


@pytest.mark.parametrize("case", SURE)
def test_what_is_sure(propose, case):
    concept, resources = SURE[case]
    assert propose(*resources) == ({"X": concept}, {})


@pytest.mark.parametrize("case", NOT_SURE)
def test_what_is_doubtful_or_left_out(propose, case):
    concept, resources = NOT_SURE[case]
    sure, doubtful = propose(*resources)
    assert (sure, doubtful.get("X")) == ({}, concept)


def test_components_and_contained_results(propose):
    parts = [{key: each[key] for key in ("code", "valueQuantity")} for each in results("S", "Systolic BP", 125, "mmHg")]
    inside = results("A", "HbA1c", 5.8, "%")
    panels = everyone(lambda n: observation("85354-9", component=[parts[n]]))
    reports = everyone(lambda n: resource("DiagnosticReport", contained=[inside[n]]))
    assert propose(*panels, *reports) == ({"S": "sbp", "A": "hba1c"}, {})


def test_a_mapped_code_is_left_out_but_is_still_company(propose):
    creatinine = {"system": LAB, "code": "C", "concept": "creatinine"}
    found = propose(*sugar(), *results("C", "Creatinine", 0.9, "mg/dL"), local_codes=[creatinine])
    assert found == ({"X": "glucose"}, {})


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=4, max_size=4))
def test_any_text_of_a_site_stays_text(texts):
    system, code, name, specimen = texts
    survey = Survey()
    survey[Label(Use.DIAGNOSIS, system, code, ("HTN",))].note(1)
    doubtful = survey[Label(Use.RESULT, system, code, ("MCV", name))]
    doubtful.draws.put(1, Reading(90, name, specimen))
    text = settings_text(ranked_proposals(survey))
    assert tomllib.loads(text) == {"local_codes": [{"system": system, "code": code, "concept": "hypertension"}]}


def test_evidence_keeps_its_size_and_is_the_same_however_it_is_split():
    whole, halves, joined = Evidence(), (Evidence(), Evidence()), Evidence()
    for number in range(50_000):
        for evidence in (whole, halves[number % 3 == 0]):
            evidence.note(patient := patient_key(str(number % 5000)))
            if (draw := evidence.wanted_draw(patient, b"%d" % number)) is not None:
                evidence.draws.put(draw, Reading(number))
    assert max(len(whole.draws.items), len(whole.patients.items)) <= 512
    for half in halves:
        joined.join(half)
    whole.join(Evidence())
    assert joined == whole
    assert joined.patients.total == pytest.approx(5000, rel=0.2)


def test_the_command_s_file_is_used_as_it_says_and_edits_are_never_lost(tmp_path, screen):
    resources, out = [*clinic(), *at_risk("n0")[:1], *sugar("Serum glucose")], tmp_path / "codes.toml"
    command = ["map", write(tmp_path / "export", {"all.ndjson": resources}), "--out", out]
    assert "Sure: 1." in words(output(*command))
    assert "--config" in output(*command)
    resources = [each for each in resources if not re.search(r"Patient/n[1-9]", json.dumps(each))]
    assert screen(resources, settings=glycue.load_settings(out)).patients["n0"]["glucose"]
    assert "also an input" in words(run(*command, "--config", out).stderr)
    out.write_text(edited := out.read_text() + "# Checked by the laboratory.\n")
    assert "not an unedited file" in words(run(*command).stderr)
    assert out.read_text() == edited
    assert sorted(path.name for path in tmp_path.iterdir()) == ["codes.toml", "export"]


def test_a_source_with_no_fhir_is_refused(tmp_path):
    source = write(tmp_path / "export", {"labs.csv": b"a,b\n1,2\n"})
    assert "no FHIR resources" in words(run("map", source, "--out", tmp_path / "codes.toml").stderr)


def concept_by_loinc(code):
    """By the value sets, or for three codes of the key that they lack, by the key's own label."""
    unlisted = {"804-5": "wbc", "2090-9": "ldl", "1644-4": "triglycerides"}
    return observed_concept(TERMINOLOGY.observations.lookup(LOINC, code)) or unlisted.get(code)


def test_mimic_by_its_key(data, tmp_path):
    with (data / "hospital" / "mimic-lab-key.csv").open() as file:
        key = {row["itemid"]: row for row in csv.DictReader(file)}
    sure, doubtful = mapped(data / "hospital" / "mimic-iv-fhir", tmp_path / "codes.toml")
    labs = {code: concept for code, concept in sure.items() if code in key}
    assert len(set(labs.values())) == len(labs) == 14
    assert labs == {code: concept_by_loinc(key[code]["loinc_code"]) for code in labs}
    assert "Blood Gas" not in {key[code]["category"] for code in labs}
    named = [code for code, concept in (sure | doubtful).items() if concept and code in key]
    assert {key[code]["fluid"] for code in labs} == {"Blood"}
    # The key files this one under urine, with the clearance that it is drawn for.
    assert [key[code]["label"] for code in named if key[code]["fluid"] != "Blood"] == ["Creatinine, Serum"]
    # The key takes it for a count, but it is a percentage.
    assert "51244" not in named


def test_synthea_with_its_codes_made_local(data, tmp_path):
    def made_local(part):
        is_coding = part.get("system") in {LOINC, SNOMED, RXNORM} and "code" in part
        return part | {"system": LAB, "code": f"x{part['code']}"} if is_coding else part

    paths = (data / "fhir" / "synthea").glob("*.gz")
    bundles = [json.loads(gzip.decompress(path.read_bytes()), object_hook=made_local) for path in paths]
    sure, _ = mapped(write(tmp_path / "export", {"all.ndjson": bundles}), tmp_path / "codes.toml")
    assert sure.pop("x38341003") == "hypertension"
    assert sure == {code: concept_by_loinc(code[1:]) for code in sure}
    assert len(sure) == 17
