"""A chart never changes, and what is said of it is data."""

import json
import pickle
from dataclasses import FrozenInstanceError

import pytest

import glycue
from glycue.fhir_mappers.record import Record
from glycue.messages import Kind, RecordText
from glycue.pipeline import Pipeline
from tests.records import TODAY, ago, assess, bmi, bundle, condition, glucose, hba1c, order, prescription, with_patient

PIPELINE = Pipeline(glycue.Settings(as_of=TODAY))
# Screening takes this glucose for a fasting one, and sets this BMI aside.
READ_ANEW = condition("D57.1"), order("1558-6", ago(days=40)), glucose(99), bmi(30, ago(years=5))


def record_of(resources):
    (record := Record()).add(json.dumps(bundle(*resources)).encode())
    return record


def chart_of(*resources):
    return PIPELINE.chart(record_of(with_patient(resources)), "p1")


def test_screening_leaves_the_chart_as_it_was():
    chart = chart_of(*READ_ANEW)
    [first], [second] = PIPELINE.assess([chart]), PIPELINE.assess([chart])
    assert (first.predictors["fasting_glucose"].value, len(first.ignored)) == (99, 1)
    assert (chart, first) == (chart_of(*READ_ANEW), second)


def test_no_part_of_a_chart_can_be_changed():
    chart = chart_of(*READ_ANEW)
    with pytest.raises(FrozenInstanceError):
        chart.drugs = ()
    with pytest.raises(TypeError):
        chart.results["hba1c"] = ()
    with pytest.raises(AttributeError):
        chart.results["glucose"][0].value = 300


def test_a_batch_gives_what_each_chart_gives_alone():
    charts = [chart_of(bmi(34)), chart_of(hba1c(7)), chart_of(*READ_ANEW), chart_of(bmi(21))]
    alone = [PIPELINE.assess([chart])[0] for chart in charts]
    together = PIPELINE.assess(charts)
    assert [each.reasons for each in together] == [each.reasons for each in alone]
    assert [each.risk for each in together] == pytest.approx([each.risk for each in alone])


def test_an_assessment_can_be_sent_to_another_process():
    found = assess(hba1c(7), prescription("metformin"), *READ_ANEW)
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()


def test_a_records_own_text_is_kept_out_however_a_message_is_worded():
    class Said(Kind):
        INNER = "{drug} was begun"
        OUTER = "Since {what}, and {drug} goes on."

    drug = RecordText("Mrs Roe's {metformin}", "a drug")
    message = Said.OUTER(what=Said.INNER(drug=drug), drug=drug)
    assert str(message) == "Since Mrs Roe's {metformin} was begun, and Mrs Roe's {metformin} goes on."
    assert message.without_record_text() == "Since a drug was begun, and a drug goes on."
    assert f"{drug}" == "a drug"
