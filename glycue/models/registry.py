"""The models that come with Glycue, the ready-made lists of them, and reading and writing model files."""

import json
import re
from functools import cache
from hashlib import sha256
from os import PathLike
from os.path import isfile
from pathlib import Path

import msgspec

from glycue.errors import ModelError
from glycue.files import FileKind, has_keys, read_limited, replacing
from glycue.models.model import FORMAT, Model

PROFILES = {
    "us": ("routine-ehr",),
    "hong-kong": ("hong-kong-lr", "hong-kong-xgb-refit", "routine-ehr"),
    "china": ("guangzhou-bn-refit", "guangzhou-bn", "routine-ehr"),
}
MOST_MODEL_BYTES = 256 * 2**20
"""Nearest neighbours keep every row that they were fitted on."""
MODEL_FILE = FileKind("a model file", has_keys("id", "card", "parameters"))
_SMALLEST, _LARGEST = 1e-30, 1e12
_FILES = Path(__file__).parent / "files"

ModelSource = Model | str | PathLike[str]


@cache
def built_in_ids() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _FILES.glob("*.json")))


def load_model(model: ModelSource) -> Model:
    """A built-in model by its id, or any model by the path of its file."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and model in built_in_ids():
        return _built_in(model)
    if not isfile(model):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        raise ModelError(f"{model} is neither a model file nor one of: {', '.join(built_in_ids())}.")
    return _read(Path(model))


@cache
def _built_in(model_id: str) -> Model:
    return _read(_FILES / f"{model_id}.json")


def _read(path: Path) -> Model:
    try:
        content = json.loads(read_limited(path, MOST_MODEL_BYTES), parse_float=_moderate, parse_int=_moderate_int)
        if isinstance(content, dict) and isinstance(version := content.get("format"), int) and version > FORMAT:
            raise ModelError(f"{path} has format {version}, which needs a newer Glycue.")
        # Going through msgspec's own JSON turns NaN and Infinity into null, which no parameter may be.
        return msgspec.json.decode(msgspec.json.encode(content), type=Model)
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise ModelError(f"{path} is not a valid model file: {error}") from None


def _moderate(text: str) -> float:
    """A number of a model file. Beyond these sizes the arithmetic overflows, and a risk comes out as NaN."""
    number = float(text)
    if number and not _SMALLEST <= abs(number) <= _LARGEST:
        raise ValueError(f"{text[:30]} is neither 0 nor of a size from {_SMALLEST:g} to {_LARGEST:g}")
    return number


def _moderate_int(text: str) -> int:
    return int(_moderate(text))


def as_json(model: Model) -> bytes:
    """A model's file, with one line for each term or tree."""
    indented = msgspec.json.format(msgspec.json.encode(model), indent=2)
    return re.sub(rb"(,?)\n {8,}|\n {6}(?=[\]}])", lambda gap: b", " if gap[1] else b"", indented) + b"\n"


def fingerprint(model: Model) -> str:
    """A model's version: the SHA-256 of its file as Glycue writes it."""
    return sha256(as_json(model)).hexdigest()


def save_model(model: Model, path: str | PathLike[str]) -> None:
    with replacing(Path(path), MODEL_FILE, private=model.holds_patients) as draft:
        draft.write_bytes(as_json(model))
