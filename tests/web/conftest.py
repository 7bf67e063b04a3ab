import pytest
from playwright.sync_api import sync_playwright

from glycue.cds.app import create_app
from glycue.cds.server import in_background
from glycue.settings import Settings
from tests.conftest import need
from tests.web.browsing import AXE

# Or Chromium would call its makers.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NO_THIRD_PARTY_COOKIES = "--test-third-party-cookie-phaseout"


# Playwright keeps an event loop running, which would stop `asyncio.run` in the modules after it.
@pytest.fixture(scope="module")
def browser(tool):
    need(AXE.is_file(), "no axe-core; run make tools")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=[*QUIET, NO_THIRD_PARTY_COOKIES])


@pytest.fixture
def page(browser):
    """The test fails if a script does, or if a page asks another host for anything or breaks its own policy."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("request", lambda request: _is_ours(request.url) or faults.append(request.url))
        yield context.new_page()
    assert faults == []


def _is_ours(url):
    return url.startswith(("http://127.0.0.1:", "http://localhost:", "data:", "blob:"))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The address of a service with the default settings."""
    settings = Settings(database_url=f"sqlite:///{tmp_path_factory.mktemp('store')}/store.sqlite3")
    with in_background(create_app(settings)) as address:
        yield address
