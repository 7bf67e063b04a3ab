"""The Python calls, each in a process that holds nothing else. Imports and the first call are not counted."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import glycue
from benchmarks import measuring
from tests.records import TODAY

_AT_LEAST_SECONDS = 1


def assess(path):
    return partial(glycue.assess, json.loads(Path(path).read_bytes()), as_of=TODAY, settings=glycue.Settings())


def score(path):
    import pandas as pd

    return partial(glycue.score, pd.read_parquet(path), "wells-refit")


def predict(model):
    person = {"age": 57, "sex": "female", "race": "asian", "bmi": 29, "glucose": 104, "smoking": "never"}
    return partial(glycue.load_model(model).predict, **person, non_hdl=160, total_cholesterol=204, egfr=88)


def cost_of(prepare, argument):
    with Path("timing.json").open("w+") as printed:
        cost = measuring.of_command(prepare.__name__, argument, module=__name__, stdout=printed)
        printed.seek(0)
        return cost._replace(**json.load(printed))


def _timing(call):
    call()
    started, before, times = time.perf_counter(), time.process_time(), 0
    while (seconds := time.perf_counter() - started) < _AT_LEAST_SECONDS:
        call()
        times += 1
    return {"seconds": seconds / times, "cpu": (time.process_time() - before) / times}


if __name__ == "__main__":
    print(json.dumps(_timing(globals()[sys.argv[1]](sys.argv[2]))))
