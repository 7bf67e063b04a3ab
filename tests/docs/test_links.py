"""Every link leads somewhere, and every page can be found."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

from tests.docs.manual import PAGES, PATHS, ROOT, tokens


def relative_links(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    links = (
        urlsplit(part.attrs.get("href") or part.attrs["src"])
        for part in parts
        if part.tag in {"a", "img"} and part.attrs
    )
    return [link for link in links if not link.scheme]


def anchors(page):
    """As GitHub makes them."""
    headings = (text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_exist(page):
    def leads_somewhere(link):
        target = PATHS[page].parent / link.path if link.path else PATHS[page]
        return target.exists() and (not link.fragment or link.fragment in anchors(target.stem))

    assert [link.geturl() for link in relative_links(page) if not leads_somewhere(link)] == []


def test_the_readme_links_to_every_page():
    assert set(PATHS.values()) - {ROOT / link.path for link in relative_links("README")} == {PATHS["README"]}


def test_the_pages_that_the_code_names_exist():
    named = {
        page
        for path in ROOT.glob("glycue/**/*.py")
        for page in re.findall(r"docs/([\w-]+)\.md", path.read_text("utf-8"))
    }
    assert {"going-live"} <= named <= PAGES.keys()


def test_the_files_that_the_docs_name_exist():
    named = {path for text in PAGES.values() for path in re.findall(r"`((?:glycue|tests)/[\w./-]+)`", text)}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []
