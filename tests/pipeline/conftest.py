import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from qverdict.pipeline.book.build import build_book
from qverdict.pipeline.notebooks import read_notebook
from qverdict.pipeline.runner import RunRequest, find_stale_runs, run_requests
from qverdict.report.figures import FILE_DPI
from qverdict.report.locations import SOURCES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SPECIAL_TEXT = r"<script>alert(1)</script> {{x}} $a_b$ \(c\) =1+1 {doc}`d` [e](speed.ipynb) **f**"
TEXT = r"""# A toy chapter

Missing values are filled with the mode.

A {term}`fidelity` of two {term}`qubits <qubit>` is $\lvert\langle a \vert b \rangle\rvert^2$,
and a fidelity is never negative: see [the glossary](glossary.md) and [speed](speed.ipynb).

| Model | Score |
|---|---|
| `a_very_long_name_that_no_phone_could_show_whole` | 0.5 |"""
SHOWN = """\
print("The square of", n, "is", n * n)"""
BODY = f"""\
import matplotlib.pyplot as plt, pandas as pd
from qverdict.report.text import escape
from qverdict.style import format_plot_label
markup = {SPECIAL_TEXT!r}
print("RAW", "OUTPUT")
run.title(escape(markup))
run.say("## Results")
figure = plt.subplots()[1].set_xlabel(format_plot_label(markup, 30)).figure
run.figure("toy", figure, "A *small* plot. It is empty.")
run.figure("wide", plt.subplots(figsize=(9, 2))[1].set_xlabel("Seconds").figure)
run.table("wide", pd.DataFrame({{markup: [markup], **{{f"column {{k}}": [k] for k in range(20)}}}}))
run.table("narrow", pd.DataFrame({{"Model": ["a"], "Score": [0.5]}}))
run.answer(escape(markup))
"""


@pytest.fixture(scope="session")
def toy_book(tmp_path_factory, write_notebook):
    """A book of one chapter, with every kind of part and a text full of markup, and the text itself."""
    directory = tmp_path_factory.mktemp("book")
    notebook = read_notebook(write_notebook(directory / "toy.ipynb", BODY, TEXT, SHOWN))
    request = RunRequest(notebook, {"data": str(directory), "n": 12}, directory)
    [(_, result)] = run_requests(find_stale_runs([request]))
    assert result.error == ""
    pages = {
        "index": request.record_directory / "notebook.ipynb",
        "glossary": SOURCES / "book" / "glossary.md",
    }
    build_book(pages, directory / "html")
    return directory / "html", SPECIAL_TEXT


@pytest.fixture(scope="session")
def book(request):
    """The directory of the book that ``--book`` names, or else of the toy book."""
    given = request.config.getoption("--book")
    return given.resolve() if given else request.getfixturevalue("toy_book")[0]


class Phone:
    """A screen of 390 pixels, offline, that records failed requests and script errors."""

    def __init__(self, browser):
        self.page = browser.new_page(viewport={"width": 390, "height": 844}, offline=True)
        self.problems = []
        self.page.on("requestfailed", self.record_request)
        self.page.on("pageerror", self.record_error)
        self.page.on("console", self.record_message)
        self.page.on("dialog", lambda dialog: (self.problems.append("a script ran"), dialog.dismiss()))

    def record_request(self, request):
        # A browser lets no page fetch a file, so search results come without excerpts.
        if not (request.resource_type == "fetch" and request.url.startswith("file:")):
            self.problems.append(request.url)

    def record_error(self, error):
        if not ("search.html" in self.page.url and re.search("fetch|ERR_FAILED", str(error))):
            self.problems.append(str(error))

    def record_message(self, message):
        if message.type in ("error", "warning"):
            self.record_error(message.text)

    def open(self, path):
        self.page.goto(path.as_uri())
        return self.page

    def faults(self):
        return self.page.evaluate(Path(__file__).with_name("faults.js").read_text(), FILE_DPI)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def phone(browser):
    phone = Phone(browser)
    yield phone
    phone.page.close()
    assert phone.problems == []
