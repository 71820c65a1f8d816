"""Paste what each page shows into a fresh Python. ``--book build/html`` reads the real book."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from bs4 import BeautifulSoup
from joblib import cpu_count

from qverdict.pipeline.runner import SINGLE_CORE_ENVIRONMENT
from qverdict.report.locations import BUILD_VARIABLE, NOTEBOOKS


def read_chapters(book):
    """Return the pages that come from notebooks."""
    pages = {path.name: BeautifulSoup(path.read_bytes(), "html.parser") for path in book.glob("*.html")}
    return {name: page for name, page in pages.items() if page.select("div.cell")}


def get_visible_blocks(page, part):
    return [block.get_text() for block in page.select(f"div.cell > div.{part} pre")]


def test_the_shown_cells_print_what_the_page_shows(book, tmp_path):
    environment = (
        os.environ | SINGLE_CORE_ENVIRONMENT | {BUILD_VARIABLE: str(book.parent), "MPLBACKEND": "agg"}
    )
    environment["PYTHONPATH"] = os.pathsep.join([*sys.path, str(NOTEBOOKS)])  # As if started in notebooks/.
    pages = {
        name: page for name, page in read_chapters(book).items() if get_visible_blocks(page, "cell_input")
    }

    def paste(page):
        code = "\n".join(get_visible_blocks(page, "cell_input"))
        command = [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.stderr if done.returncode else done.stdout.split()

    with ThreadPoolExecutor(cpu_count()) as pool:
        printed = dict(zip(pages, pool.map(paste, pages.values()), strict=True))
    assert printed == {
        name: "".join(get_visible_blocks(page, "cell_output")).split() for name, page in pages.items()
    }
    assert printed and all(printed.values())


def test_each_chapter_offers_its_notebook_without_outputs(book):
    for name, page in read_chapters(book).items():
        notebook = json.loads((book / page.select_one("article a[download]")["href"]).read_bytes())
        cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
        assert all(cell["outputs"] == [] for cell in cells), name
        folded = [cell for cell in cells if "folded" in cell["metadata"].get("tags", ())]
        assert folded and all(cell["metadata"]["jupyter"]["source_hidden"] for cell in folded), name
        code = {"".join(cell["source"]).strip() for cell in cells}
        assert {block.strip() for block in get_visible_blocks(page, "cell_input")} < code, name


def test_each_section_has_at_most_one_labelled_block_of_collapsed_code(book):
    for name, page in read_chapters(book).items():
        labels = [label.get_text() for label in page.select("div.cell summary .collapsed")]
        assert 0 < len(labels) == len(set(labels)) <= len(page.select("article h2")) + 1, name
        assert all(label.startswith("Show the code for ") for label in labels), name


def test_the_parameters_cell_holds_the_values_used_and_its_comments(toy_book):
    directory, _ = toy_book
    page = read_chapters(directory)["index.html"]
    assert get_visible_blocks(page, "cell_input")[0].splitlines() == [
        "n = 12  # a size",
        f'data = "{directory.parent.name}"  # a file',
        "quick = False  # small",
    ]
    assert get_visible_blocks(page, "cell_output") == ["The square of 12 is 144\n"]


def test_only_terms_that_the_author_marks_are_linked(toy_book):
    links = read_chapters(toy_book[0])["index.html"].select("article a:has(> .std-term)")
    assert [(link.get_text(), link["href"]) for link in links] == [
        ("fidelity", "glossary.html#term-Fidelity"),
        ("qubits", "glossary.html#term-Qubit"),
    ]
