"""The SQL that gives each of Glycue's tables: a site's own, OMOP's, or that of a folder of those very tables."""

import re
import tomllib
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from glycue.errors import InputError
from glycue.files import parse_toml, read_limited
from glycue.tables.problems import listed

REQUIRED, OPTIONAL = ("patients", "results", "diagnoses"), ("medications", "procedures")
TABLES = (*REQUIRED, *OPTIONAL)
UNKNOWN_CONCEPTS = "unknown_concepts"
"""One of OMOP's queries, which counts the rows whose concept is not in its table."""
OMOP_REQUIRED = ("person", "concept", "measurement", "condition_occurrence")
_OMOP_OPTIONAL = {"medications": "drug_exposure", "procedures": "procedure_occurrence"}
ASSESSMENTS_FILE = "assessments.parquet"
POSTGRESQL = ("postgresql://", "postgres://")
_NAME = re.compile(r"([^.~][^.]*)\.(parquet|xlsx?|(csv|tsv|txt)(\.gz)?)")
_PART = re.compile(r"[-_ (]*(part|pt)?[-_ ]*\d[-\d_ )]*$")
_MOST_BYTES = 2**20
_WHY_REQUIRED = "Without it a worklist could offer tests to known diabetics, or miss high results."


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """The files of each table, by its name in lower case. A subfolder of Parquet files is one table."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the tables.")
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        name = _NAME.fullmatch(path.name.lower())
        if name or _holds_parts(path):
            found.setdefault(name[1] if name else path.name.lower(), []).append(path)
    return found


def _holds_parts(path: Path) -> bool:
    """Whether it is a folder of Parquet files, and not that of a run's results."""
    is_output = (path / ASSESSMENTS_FILE).exists() or any(path.glob(".glycue-*"))
    return not (is_output or path.name.startswith(".")) and any(path.rglob("*.parquet"))


def is_an_extract(source: str) -> bool:
    """Whether it is a database, or a folder of Glycue's or OMOP's tables. One such file beside FHIR's is a stray."""
    if not (folder := Path(source)).is_dir():
        return source.startswith(POSTGRESQL)
    known = tables_in(folder).keys() & {*TABLES, *OMOP_REQUIRED}
    return len(known) >= len(REQUIRED) or bool(known and not any(folder.rglob("*json*")))


def read_queries(path: Path) -> dict[str, str]:
    """A site's own queries, by table."""
    try:
        queries = parse_toml(read_limited(path, _MOST_BYTES).decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}") from None
    if odd := [name for name, query in queries.items() if name not in TABLES or not isinstance(query, str)]:
        raise InputError(f'{path}: {odd[0]} is no query for {listed(TABLES)}. Write each as: patients = "select ..."')
    if missing := [name for name in REQUIRED if name not in queries]:
        raise InputError(f"{path} has no query for {listed(missing)}. {_WHY_REQUIRED}")
    return {name: query.strip().rstrip(";") for name, query in queries.items()}


def is_omop(tables: Collection[str]) -> bool:
    return "person" in tables and "patients" not in tables


def built_in_queries(tables: Collection[str], source: str) -> dict[str, str]:
    """The queries for a source that holds these tables."""
    if missing := [name for name in (OMOP_REQUIRED if is_omop(tables) else REQUIRED) if name not in tables]:
        raise InputError(
            f"{source} has no table {listed(missing)}. {_WHY_REQUIRED} "
            "If your tables have other names or columns, give --queries."
        )
    own = {*TABLES, *OMOP_REQUIRED, *_OMOP_OPTIONAL.values(), "observation"}
    if parts := [name for name in tables if name not in own and _PART.sub("", name) in own]:
        raise InputError(
            f"{source} has {listed(sorted(parts))}, which may be part of a table, and would not be read. "
            "Join the parts, in one file or with --queries, or move it away."
        )
    return (
        _for_omop(tables) if is_omop(tables) else {name: f"select * from {name}" for name in TABLES if name in tables}
    )


def _for_omop(tables: Collection[str]) -> dict[str, str]:
    queries = tomllib.loads((files(__package__) / "omop.toml").read_text("utf-8"))
    stand_ins = ", ".join(f"{name} as ({query})" for name, query in queries.pop("absent").items() if name not in tables)
    return {
        name: f"with {stand_ins} select * from ({query}) omop" if stand_ins else query
        for name, query in queries.items()
        if _OMOP_OPTIONAL.get(name, "person") in tables
    }
