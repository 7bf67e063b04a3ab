import pytest

from tests.population.exports import screening_in


@pytest.fixture(scope="session")
def screen(tmp_path_factory):
    """Takes resources, or files by name."""
    return screening_in(tmp_path_factory.mktemp("exports"))
