"""Charts and tables agree on every derived predictor. The cases are generated from the declarations."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from math import nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glycue
from glycue.chart.builder import ChartBuilder
from glycue.chart.dates import Now, first_date
from glycue.chart.predictors import ChartPredictors
from glycue.chart.results import Quantity, Sample, add_result
from glycue.chart.terminology import Terminology
from glycue.predictors.catalogue import DERIVATIONS, FLAGS, MEASURES, PARTS
from glycue.tables.formats import read_table
from glycue.tables.predictors import TablePredictors
from tests import records
from tests.docs.manual import ROOT, tokens

TERMINOLOGY = Terminology()


def values_of(name):
    if name == "age":
        return st.integers(19, 90)
    if measure := MEASURES.get(name):
        low, high = measure.usual or measure.plausible
        usual_end = st.floats(low, min(high, 10 * low + 5))
        return (usual_end | st.floats(low, high)).map(lambda value: round(value, 2))
    return (
        st.booleans() if name in FLAGS else st.sampled_from(["hispanic"] if name == "ethnicity" else PARTS[name].levels)
    )


def chart_of(row, hours):
    """All is measured on one day, at any hour. A flag has no code of its own, so it is entered."""
    chart = ChartBuilder("p1", Now.on(records.TODAY), TERMINOLOGY)
    birth = first_date(records.ago(years=row["age"], days=90) if "age" in row else None)
    chart.set_person("Patient/p1", birth, row.get("sex"), {row.get("race")} - {None}, {row.get("ethnicity")}, None)
    for (name, value), hour in zip(row.items(), hours, strict=False):
        if name in MEASURES and name != "age":
            sample = Sample(first_date(f"{records.RECENTLY}T{hour:02}:00:00Z"), name)
            add_result(chart, name, None, Quantity(value, unit=MEASURES[name].unit), sample)
    return replace(chart.build(), entered={name: (value, "") for name, value in row.items() if name in FLAGS})


@pytest.mark.parametrize("name", DERIVATIONS)
@given(data=st.data(), hours=st.lists(st.integers(0, 23), min_size=6, max_size=6))
def test_a_chart_and_a_row_agree_whichever_sources_compete(name, data, hours):
    row = data.draw(st.fixed_dictionaries({}, optional={x: values_of(x) for x in (name, *DERIVATIONS[name].parts)}))
    known = ChartPredictors(chart_of(row, hours), {}).known.get(name)
    headings = {x: f"{x} ({MEASURES[x].unit})" if x in MEASURES and MEASURES[x].other_units else x for x in row}
    table = read_table([{"smoking": "never"} | {headings[x]: value for x, value in row.items()}], None)
    [in_table] = TablePredictors(table)[name].values
    assert in_table == pytest.approx(PARTS[name].encode(known.value) if known else nan, nan_ok=True)


def test_a_glucose_and_a_fasting_one_of_one_day_give_one_risk():
    chart = records.patient(55, "male"), records.bmi(30), records.glucose(135), records.fasting_glucose(92)
    found = records.assess(*chart)
    row = {name: known.value for name, known in found.predictors.items()} | {"glucose": 135, "fasting_glucose": 92}
    assert found.predictors["glucose"].value == 135
    assert glycue.score([row], "routine-ehr")[0]["risk"] == pytest.approx(found.risk)


def test_the_guides_derived_predictor_needs_only_its_declaration(tmp_path):
    [declaration] = [
        each.content for each in tokens("architecture") if each.type == "code_block" and "derived=" in each.content
    ]
    catalogue = shutil.copytree(ROOT / "glycue", tmp_path / "glycue") / "predictors" / "catalogue.py"
    catalogue.write_text(catalogue.read_text().replace('    Choice("smoking"', f'{declaration}    Choice("smoking"'))
    script = """
from glycue.tables.formats import read_table
from glycue.tables.predictors import TablePredictors
from tests.records import hdl, observation, values
print(values(hdl(50), observation("2571-8", 150, "mg/dL"))["tg_hdl"])
print(*TablePredictors(read_table([{"HDL": 50, "Triglycerides": 150}], None))["tg_hdl"].values)
"""
    path = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["3.0", "3.0"], done.stderr
