import json
from pathlib import Path

import pytest

import glycue
from glycue.models.registry import MOST_MODEL_BYTES

FILES = Path(glycue.__file__).parent / "models" / "files"


@pytest.mark.parametrize(
    ("model", "old", "new", "message"),
    [
        ("hong-kong-lr", '"format": 1', '"format": 2', "needs a newer Glycue"),
        ("hong-kong-lr", '"intercept"', '"intercpt"', "unknown field `intercpt`"),
        ("hong-kong-lr", "-6.0591", "NaN", "intercept"),
        ("hong-kong-lr", "-6.0591", "1e308", "1e308 is neither 0 nor of a size"),
        ("hong-kong-lr", "-6.0591", "-1" + "0" * 20, "-10+ is neither 0 nor of a size"),
        ("guangzhou-bn", "0.157", "5e-324", "5e-324 is neither 0 nor of a size"),
        ("hong-kong-lr", '"threshold": 0.11', '"threshold": 11', "threshold"),
        ("hong-kong-lr", '"bmi"', '"hba1c"', "never an input"),
        ("hong-kong-lr", '"bmi"', '"shoe_size"', "shoe_size"),
        ("hong-kong-lr", '"former": 0,', "", "each level of smoking"),
        ("hong-kong-lr", '"cancer"', '"age"', "yes-or-no"),
        ("guangzhou-bn", "0.157, ", "", "each combination of its parents"),
        ("guangzhou-bn", "0.7187", "0.5", "add up to 1"),
        ("guangzhou-bn", '["ifg", ', '["bmi", ', "each parent is a node"),
        ("guangzhou-bn", '"male": [90], ', "", "each sex"),
        ("guangzhou-bn", '["waist"]', '["bmi"]', "only for its own inputs"),
        ("hong-kong-xgb-refit", '"age": ', '"hip": ', "those of the trees' inputs"),
        ("beijing-clusters-refit", '"level": "female",', '"level": "woman",', "level"),
        (
            "beijing-clusters-refit",
            '"glucose_above": 105',
            '"glucose_above": 6',
            "no plausible fasting_glucose in mg/dL",
        ),
        ("kuwait-hypertension-lr-refit", '"disease": "hypertension"', '"disease": "diabetes"', "diabetes is no input"),
        ("kuwait-lr-in-hypertension-refit", '"hypertension": true', '"age": true', "not a level or an answer"),
        ("guangzhou-bn", "{", "[", "not a valid model file"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, model, old, new, message):
    text = (FILES / f"{model}.json").read_text()
    assert old in text
    (tmp_path / "model.json").write_text(text.replace(old, new))
    with pytest.raises(glycue.ModelError, match=message):
        glycue.load_model(tmp_path / "model.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    content = json.loads((FILES / "wells-refit.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(content, indent=4), encoding, newline="\r\n")
    assert glycue.load_model(tmp_path / "model.json") == glycue.load_model("wells-refit")


def test_an_unknown_id_lists_the_known_ones():
    with pytest.raises(glycue.ModelError, match="wells-refit"):
        glycue.load_model("wells")


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "model.json").open("wb") as file:
        file.truncate(MOST_MODEL_BYTES + 1)
    with pytest.raises(glycue.ModelError, match="over the limit of 256 MB"):
        glycue.load_model(tmp_path / "model.json")


STUMPS = [{"input": "age", "test": place / 20, "unknown_is_yes": True, "yes": 0, "no": 0} for place in range(1025)]
NODE = {"input": "bmi", "cuts": list(range(199)), "chances": [[0.005] * 200]}


@pytest.mark.parametrize(
    ("model", "part", "more", "message"),
    [
        ("hong-kong-xgb-refit", "trees", lambda _: STUMPS, "at most 1024 cuts"),
        ("guangzhou-bn", "nodes", lambda _: [NODE], "at most 128 bands"),
        ("beijing-clusters-refit", "clusters", lambda own: own * 32, "length <= 32"),
    ],
)
def test_a_model_too_large_to_score_is_refused(tmp_path, model, part, more, message):
    content = json.loads((FILES / f"{model}.json").read_text())
    content["parameters"][part] += more(content["parameters"][part])
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(glycue.ModelError, match=message):
        glycue.load_model(tmp_path / "model.json")
