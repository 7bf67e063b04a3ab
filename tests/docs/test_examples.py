"""Each page's examples run, in order, and print what the page says."""

import re
import shutil
from contextlib import closing

import pytest

import glycue
from glycue.pipeline import Pipeline
from tests.docs.manual import PAGES, blocks, tokens
from tests.docs.reader import Terminal, make_files

# By page and first words.
NOT_RUN = {
    ("README", "make demo"): "installs packages, and runs these tests",
    ("going-live", "docker compose"): "needs Docker",
    ("service", "GLYCUE_EHR=sandbox"): "is for an outside FHIR server",
    ("population", "glycue screen https://"): "needs an outside Bulk FHIR server",
    ("nhanes", "glycue validate --nhanes"): "needs NHANES, and downloads it",
    ("routine-ehr", "glycue fit routine-ehr"): "needs NHANES; test_figures.py reproduces the figures",
    ("papers", "glycue reproduce"): "needs NHANES, and takes minutes; test_figures.py reproduces the figures",
}
MIMIC_QUERIES = 'toml title="mimic.toml"'  # Run in test_extracts.py.
RUN = ("sh", "python")
# Its five fits take over half a minute.
MARKS = {"recipes": pytest.mark.slow}


def to_run(page):
    """With the `text` blocks, which are output."""
    listed = tuple(start for name, start in NOT_RUN if name == page)
    return [(kind, text) for kind, text in blocks(page) if kind in (*RUN, "text") and not text.startswith(listed)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    return folder, make_files(folder)


def test_no_block_escapes_under_another_language():
    assert {kind for page in PAGES for kind, _ in blocks(page)} <= {*RUN, "text", "toml", "nginx", MIMIC_QUERIES}
    indented = (token.content for page in PAGES for token in tokens(page) if token.type == "code_block")
    assert [text for text in indented if "glycue" in text] == []


@pytest.mark.parametrize(("page", "start"), NOT_RUN)
def test_each_exception_is_for_one_block(page, start):
    assert sum(text.startswith(start) for _, text in blocks(page)) == 1


@pytest.mark.parametrize("page", [pytest.param(page, marks=MARKS.get(page, ())) for page in PAGES if to_run(page)])
def test_the_examples_run(page, files, tmp_path):
    folder, card = files
    printed = ""
    with closing(Terminal(shutil.copytree(folder, tmp_path / "reader", symlinks=True), card)) as terminal:
        for kind, text in to_run(page):
            promised = []
            if kind == "sh":
                assert not re.search(r"\b(pip|make|docker) |(?<!\")https?://(?!127\.0\.0\.1:8000)", text), (
                    "This block may reach another host. List it in NOT_RUN."
                )
                printed = terminal.shell(text)
            elif kind == "python":
                printed, promised = terminal.python(text), re.findall(r"print\(.*\)  # (.*)", text)
                assert promised, "Say in a comment what it prints."
            else:
                promised = text.splitlines()
            assert [line for line in promised if line.strip(". ") not in printed] == [], printed


@pytest.mark.parametrize("example", [text for page in PAGES for kind, text in blocks(page) if kind == "toml"])
def test_settings_examples_are_valid(example, tmp_path):
    (tmp_path / "glycue.toml").write_text(example)
    assert Pipeline(glycue.load_settings(tmp_path / "glycue.toml")).templates
