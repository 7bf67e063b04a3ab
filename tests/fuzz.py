"""Coverage-guided fuzzing. With atheris installed: python -m tests.fuzz TARGET -max_total_time=60"""

import json
import logging
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import atheris
import numpy as np

with atheris.instrument_imports(include=["glycue"]):
    import glycue
    from glycue.chart.builder import ChartBuilder
    from glycue.chart.dates import UNDATED, Now, first_date, last_possible_day
    from glycue.chart.results import Quantity, Sample, add_result
    from glycue.chart.terminology import Terminology
    from glycue.predictors.catalogue import CHOICES, FLAGS, MEASURES
    from glycue.predictors.units import SPELLINGS, unit_named
    from tests.cards.rules import check_card
    from tests.fake_ehr import HOOK_PATH, FakeEhr
    from tests.mutations import JUNK, at, mutated, paths
    from tests.records import TODAY
    from tests.test_properties import REQUESTS

EHR, TERMINOLOGY = FakeEhr(), Terminology()
MODELS = [json.loads(path.read_bytes()) for path in sorted(Path(glycue.__file__).parent.glob("models/files/*.json"))]
PLACES = {id(document): list(paths(document)) for document in (*MODELS, *REQUESTS)}
PATIENTS = [
    {name: measure.plausible[end] for name, measure in MEASURES.items()}
    | {name: choice.levels[end] for name, choice in CHOICES.items()}
    | dict.fromkeys(FLAGS, bool(end))
    for end in (0, -1)
]


def edited(source, samples):
    """Random text would seldom get past a regular expression, whose branches the fuzzer cannot see."""
    text = source.PickValueInList(samples)
    while source.remaining_bytes():
        start = source.ConsumeIntInRange(0, len(text))
        new = source.ConsumeUnicodeNoSurrogates(source.ConsumeIntInRange(0, 3))
        text = text[:start] + new + text[start + source.ConsumeIntInRange(0, 3) :]
    return text


def spoilt(source, documents):
    document = source.PickValueInList(documents)
    places = PLACES[id(document)]
    makers = [
        lambda: source.PickValueInList(JUNK),
        lambda: source.ConsumeUnicode(12),
        lambda: at(document, source.PickValueInList(places)),
        source.ConsumeRegularFloat,
    ]
    count = source.ConsumeIntInRange(1, 4)
    return mutated(document, {source.PickValueInList(places): source.PickValueInList(makers)() for _ in range(count)})


def dates(source):
    when = first_date(edited(source, ["2024", "2024-02", "2024-02-29", "9999-12-31T23:59:59.5-12:00"]))
    if when is not UNDATED:
        assert when.day.isoformat().startswith(when.text), when
        assert when.day <= last_possible_day(when)


def units(source):
    unit = unit_named(edited(source, list(SPELLINGS)))
    assert unit is None or unit_named(unit) == unit


def text_results(source):
    name, chart = (
        source.PickValueInList(["hba1c", "glucose", "bmi", "wbc"]),
        ChartBuilder("p1", Now.on(TODAY), TERMINOLOGY),
    )
    text = edited(source, ["5.9 %", "GT 14,0% (H)", "<=104 mg/dL", "31", "7.2 10*3/uL"])
    add_result(chart, name, None, Quantity(text), Sample(first_date("2024"), "a result"))
    assert chart.ignored or MEASURES[name].is_plausible(chart.results[name][0].value)


def model_files(source):
    with NamedTemporaryFile() as file, suppress(glycue.ModelError):
        Path(file.name).write_bytes(spoilt(source, MODELS))
        model = glycue.load_model(file.name)
        model.population.describe()
        for patient in PATIENTS:
            model.population.why_outside(patient)
        columns = model.columns(PATIENTS)
        assert np.isfinite(model.results(columns)).all()
        model.details(columns)
        for prediction in model.predictions(columns):
            assert 0 <= prediction.risk <= 1
            assert np.isfinite([prediction.baseline, *prediction.contributions.values()]).all()


def hook(source):
    body = bytearray(spoilt(source, REQUESTS))
    if source.ConsumeBool():
        body[source.ConsumeIntInRange(0, len(body) - 1)] = source.ConsumeIntInRange(0, 255)
    response = EHR.send("POST", HOOK_PATH, content=bytes(body))
    assert response.status_code in {200, 400, 412}
    for card in response.json().get("cards", ()):
        check_card(card)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    logging.disable(logging.WARNING)
    target = {each.__name__: each for each in (dates, units, text_results, model_files, hook)}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, lambda data: target(atheris.FuzzedDataProvider(data)))
    atheris.Fuzz()
