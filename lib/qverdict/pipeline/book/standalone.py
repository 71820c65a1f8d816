"""Render an executed notebook as one self-contained HTML file, without code, scripts or links to pages."""

import html
import json
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from qverdict.pipeline.book.build import get_page_names
from qverdict.pipeline.book.pages import Part, get_figure_markup, remove_links, split_into_parts
from qverdict.report.locations import SOURCES
from qverdict.report.text import remove_term_roles, to_plain_text

TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="qverdict">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}
</style>
</head>
<body>
<article>
{body}
</article>
</body>
</html>
"""
STYLESHEETS = (SOURCES / "book" / "report.css", SOURCES / "book" / "_static" / "parts.css")


def render_standalone(notebook_path: Path) -> bytes:
    """Return the HTML file of the executed notebook at ``notebook_path``."""
    parts = split_into_parts(json.loads(notebook_path.read_bytes()))
    title = to_plain_text(parts[0].text.splitlines()[0].removeprefix("# "))
    style = "\n".join(path.read_text(encoding="utf-8") for path in STYLESHEETS)
    return TEMPLATE.format(
        title=html.escape(title), style=style, body="\n".join(_render_parts(parts))
    ).encode()


def _render_parts(parts: list[Part]) -> Iterator[str]:
    parser = MarkdownIt().enable("table")
    page_names = get_page_names()
    for part in parts:
        if part.kind in ("markdown", "markdown_output"):
            yield parser.render(remove_term_roles(remove_links(part.text, "index", page_names)))
        elif part.kind == "html":
            yield part.text.replace("<details ", "<details open ")  # A browser prints only open details.
        elif part.kind == "figure":
            opening_tags, attributes = get_figure_markup(part)
            attributes["src"] = "data:image/png;base64," + "".join(part.output["data"]["image/png"]).strip()
            markup = " ".join(f'{name}="{html.escape(str(value))}"' for name, value in attributes.items())
            yield f"{opening_tags}<img {markup}></div></div>"
