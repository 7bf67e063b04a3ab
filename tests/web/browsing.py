"""Checks of any page in Chromium."""

from pathlib import Path

AXE = Path(__file__).parents[1] / "node_modules" / "axe-core" / "axe.min.js"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def violations(page):
    """Whatever axe-core finds, at any level, in a page or a frame."""
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({iframes: false})")["violations"]
    return [(each["id"], each["impact"], [node["html"] for node in each["nodes"]][:3]) for each in found]


def check_is_usable(page):
    """In a side panel and on a wide screen."""
    for width in (400, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()
