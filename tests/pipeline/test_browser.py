"""Read a built book in Chromium on a phone's screen, with every request for the network refused.

By default the book is a small one, built here. ``--book build/html`` reads the real one.
"""

import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote, urlparse

from playwright.sync_api import expect

from qverdict.report.locations import SOURCES


def test_the_front_page_shows_its_answer_and_folds_its_formatting(book, phone):
    page = phone.open(book / "index.html")
    expect(page.locator("article .qv-answer")).to_be_visible()
    assert page.locator("article img").first.evaluate("image => image.naturalWidth") > 500
    code = page.locator("article details .cell_input").last
    expect(code).to_be_hidden()
    page.get_by_text("Show the code for").last.click()
    expect(code).to_be_visible()


def test_every_page_fits_a_phone_renders_its_formulas_and_has_no_broken_link(book, phone):
    formulas, faults = 0, []
    paths = [path for path in book.rglob("*.html") if not {"_static", "search.html"} & set(path.parts)]
    for path in paths:
        if 'http-equiv="Refresh"' in path.read_text(encoding="utf-8"):  # The index of a part of the book.
            continue
        page = phone.open(path)
        count = page.locator("article .math").count()
        expect(page.locator("article .math mjx-container"), path.name).to_have_count(count, timeout=60_000)
        expect(page.locator("mjx-merror"), path.name).to_have_count(0)
        formulas += count
        found = phone.faults()
        for link in page.locator("article a").evaluate_all("links => links.map(link => link.href)"):
            if link.startswith("file:") and not Path(unquote(urlparse(link).path)).exists():
                found.append(f"a dead link: {link}")
        text = path.read_text(encoding="utf-8")
        raw = (f"{SOURCES}/", str(book.parent), 'class="output stderr', "RAW OUTPUT")
        faults += [(path.name, fault) for fault in [*found, *(each for each in raw if each in text)]]
    assert faults == []
    assert formulas > 0


def test_a_page_follows_the_color_scheme_of_the_device(book, phone):
    brightness = {}
    for scheme in ("dark", "light"):
        phone.page.emulate_media(color_scheme=scheme)
        colour = phone.open(book / "index.html").evaluate("getComputedStyle(document.body).backgroundColor")
        brightness[scheme] = int(re.findall(r"\d+", colour)[0])
    assert brightness["dark"] < 50 < 200 < brightness["light"]


def test_the_search_finds_a_term(book, phone):
    phone.page.goto((book / "search.html").as_uri() + "?q=qubit")
    expect(phone.page.locator("#search-results a", has_text="Glossary").first).to_be_visible(timeout=30_000)


def test_a_users_text_stays_text(toy_book, phone):
    directory, special_text = toy_book
    page = phone.open(directory / "index.html")
    expect(page.locator("article mjx-container")).to_have_count(1, timeout=60_000)
    for selector in (".qv-answer", ".qv-table th", ".qv-table td"):
        assert page.locator(selector).first.inner_text().strip() == special_text
    assert special_text in unicodedata.normalize("NFKC", page.locator("article h1").inner_text())


def test_a_figure_is_described_by_its_caption_or_else_by_its_axes(toy_book, phone):
    images = phone.open(toy_book[0] / "index.html").locator("article img")
    assert images.evaluate_all("images => images.map(image => image.alt)") == ["A small plot.", "Seconds"]
