import os
from pathlib import Path

import pytest
from hypothesis import settings

DATA = Path(os.environ.get("GLYCUE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Third-party FHIR records and NHANES, which are not part of the project."""
    if not (DATA / "fhir").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data in {DATA}; set GLYCUE_TEST_DATA")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for variable in [name for name in os.environ if name.startswith("GLYCUE_")]:
            patch.delenv(variable)
        yield
