import os
import shutil
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

from tests.servers import Postgres

DATA = Path(os.environ.get("GLYCUE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
TOOLS = Path(os.environ.get("TOOLS", Path(__file__).parents[1] / ".tools"))

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="session")
def tool():
    """The path of a program that `make tools` installs."""

    def find(name):
        path = shutil.which(name, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
        need(path, f"no {name}; run make tools")
        return path

    return find


@pytest.fixture(scope="session")
def postgres(tool):
    with Postgres(Path(tool("pg_ctl")).resolve().parent) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of a new, empty store."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.sqlite3"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def data():
    """Third-party FHIR records and NHANES, which are not part of the project."""
    need((DATA / "fhir").is_dir(), f"no test data in {DATA}; set GLYCUE_TEST_DATA")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for variable in [name for name in os.environ if name.startswith("GLYCUE_")]:
            patch.delenv(variable)
        yield


@pytest.fixture(autouse=True)
def _a_data_folder_of_its_own(tmp_path_factory, monkeypatch):
    """So that no test reads or writes a real store."""
    monkeypatch.setenv("XDG_STATE_HOME", f"{tmp_path_factory.getbasetemp()}/backlogs/{uuid4()}")
    monkeypatch.setenv("GLYCUE_DATABASE_URL", f"sqlite:///{tmp_path_factory.getbasetemp()}/stores/{uuid4()}.sqlite3")
