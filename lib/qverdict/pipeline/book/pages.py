"""Convert an executed notebook to the parts of a page, and those to a notebook that the book renders."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from markdown_it import MarkdownIt

from qverdict.report.text import to_plain_text

type Cell = dict[str, Any]

HIDDEN_TAGS = {"injected-parameters", "rules", "remove-cell"}
ANSWER_PREFIX = '<div class="qv-answer">'
PROVENANCE_PREFIX = '<details class="qv-provenance'
_PAGE_LINK = re.compile(r"(?<!\\)\[([^\[\]]+)\]\(([\w./-]+)\.(?:md|ipynb)(?:#[\w-]*)?\)")


class Part(NamedTuple):
    """A piece of a page. ``text`` is its Markdown, HTML or code."""

    kind: Literal["markdown", "markdown_output", "figure", "html", "parameters", "shown", "folded"]
    text: str = ""
    output: Any = None
    """What shown code printed, the cell output of a figure or of HTML, or the label of folded code."""


def split_into_parts(notebook: dict[str, Any]) -> list[Part]:
    """Return a page's parts, with the title that the run gave, and with the answer before the first code."""
    parts = [part for cell in notebook["cells"] for part in _split_cell(cell)]
    for title in [part for part in parts if part.kind == "markdown_output" and part.text.startswith("# ")]:
        parts.remove(title)
        parts[0] = Part("markdown", title.text + parts[0].text.partition("\n")[2])
    first_code = next(index for index, part in enumerate(parts) if part.kind != "markdown")
    parts[first_code:] = sorted(parts[first_code:], key=lambda part: not part.text.startswith(ANSWER_PREFIX))
    return parts


def make_page(
    notebook: dict[str, Any], name: str, absent_pages: Collection[str], download_path: str
) -> dict[str, Any]:
    """Return the notebook that the book renders as the page ``name``, with a link to ``download_path``.

    Markdown outputs become Markdown cells, so that they may contain headings, links and glossary terms.
    """
    parts = split_into_parts(notebook)
    # The theme inserts a title into its menus without escaping it.
    title = parts[0].text.replace("\\<", "\N{FULLWIDTH LESS-THAN SIGN}")
    parts[0] = parts[0]._replace(text=title.replace("\\>", "\N{FULLWIDTH GREATER-THAN SIGN}"))
    if not any(part.kind == "shown" for part in parts):  # No visible code would use the parameters.
        parts = [part._replace(kind="folded") if part.kind == "parameters" else part for part in parts]
    first_code = next(index for index, part in enumerate(parts) if part.kind in ("parameters", "folded"))
    link = f'<a href="{download_path}" download>Download this page as a notebook</a>'
    parts.insert(first_code, Part("markdown", f'<p class="qv-download">{link}</p>'))
    cells = [cell for part in _merge_folded_code(parts) for cell in _convert_to_cells(part)]
    for index, cell in enumerate(cells):
        cell["id"] = f"cell-{index}"
        if cell["cell_type"] == "markdown":
            cell["source"] = remove_links(cell["source"], name, absent_pages)
    metadata = {key: notebook["metadata"][key] for key in ("kernelspec", "language_info")}
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def clear_outputs(notebook: dict[str, Any]) -> bytes:
    """Return the file of an executed notebook without its outputs and without papermill's metadata."""
    cells = []
    for cell in notebook["cells"]:
        cleared: Cell = {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
        metadata = {key: value for key, value in cell["metadata"].items() if key in ("jupyter", "tags")}
        cells.append(cell | cleared | {"metadata": metadata})
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False).encode()


def remove_links(markdown: str, name: str, absent_pages: Collection[str]) -> str:
    """Replace each link from the page ``name`` to one of ``absent_pages`` with its text.

    >>> remove_links("[a](../gone.ipynb), [b](api.md)", "manual/index", {"gone"})
    'a, [b](api.md)'
    """

    def replace_link(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link[2]))
        return link[1] if target in absent_pages else link[0]

    return _PAGE_LINK.sub(replace_link, markdown)


def get_figure_markup(part: Part) -> tuple[str, dict[str, Any]]:
    """Return the two ``<div>`` tags that open a figure's frame, and the attributes of its image."""
    details = part.output["metadata"].get("image/png", {})
    style = f"--min-width: {details.get('min_width', 0)}px"
    attributes = {"alt": "Figure"} | {key: details[key] for key in ("alt", "width") if key in details}
    return f'<div class="qv-figure" tabindex="0" style="{style}"><div>', attributes


def _split_cell(cell: Cell) -> Iterator[Part]:
    tags = set(cell["metadata"].get("tags", ()))
    source = "".join(cell["source"])
    if tags & HIDDEN_TAGS:
        return
    if cell["cell_type"] != "code":
        yield from (Part("markdown", text) for text in _split_at_headings(source))
        return
    if "folded" in tags:
        yield Part("folded", source)
    else:
        printed = ("".join(output["text"]) for output in cell["outputs"] if output.get("name") == "stdout")
        yield Part("parameters" if "parameters" in tags else "shown", source, "".join(printed))
    for output in cell["outputs"]:
        data = output.get("data", {})
        if "text/markdown" in data:
            sections = _split_at_headings("".join(data["text/markdown"]))
            yield from (Part("markdown_output", text) for text in sections)
        elif "image/png" in data:
            yield Part("figure", output=output)
        elif "text/html" in data:
            yield Part("html", "".join(data["text/html"]), output)


def _split_at_headings(markdown: str) -> list[str]:
    lines = markdown.splitlines(keepends=True)
    starts = [token.map[0] for token in MarkdownIt().parse(markdown) if token.tag == "h2" and token.map]
    return ["".join(lines[start:end]) for start, end in pairwise(sorted({0, *starts, len(lines)}))]


def _merge_folded_code(parts: Sequence[Part]) -> list[Part]:
    """Merge each section's folded code into one labelled part at the end of the section.

    The code of a section without a figure or table joins the next such part, or else the last one.
    """
    page: list[Part] = []
    code: list[str] = []
    starts = [
        index
        for index, part in enumerate(parts)
        if _get_heading(part) or part.text.startswith(PROVENANCE_PREFIX)
    ]
    for start, end in pairwise(sorted({0, *starts, len(parts)})):
        section = parts[start:end]
        code += [part.text for part in section if part.kind == "folded"]
        page += [part for part in section if part.kind != "folded"]
        if code and (contents := _describe_contents(section)):
            location = f"in “{heading}”" if (heading := _get_heading(section[0])) else "above"
            page.append(Part("folded", "\n\n".join(code), f"the code for the {contents} {location}"))
            code = []
    folded_indices = [index for index, part in enumerate(page) if part.kind == "folded"]
    if code and folded_indices:
        last = page[folded_indices[-1]]
        page[folded_indices[-1]] = last._replace(text="\n\n".join([last.text, *code]))
    elif code:
        page.append(Part("folded", "\n\n".join(code), "the code for this page's sentences"))
    return page


def _get_heading(part: Part) -> str:
    is_heading = part.kind in ("markdown", "markdown_output") and part.text.startswith("## ")
    return to_plain_text(part.text.splitlines()[0].removeprefix("## ")) if is_heading else ""


def _describe_contents(section: Sequence[Part]) -> str:
    """Return a phrase such as "figure and tables", or an empty string if the section has neither."""
    counts = {
        "figure": sum(part.kind == "figure" for part in section),
        "table": sum(part.kind == "html" and "<table" in part.text for part in section),
    }
    return " and ".join(noun if count == 1 else f"{noun}s" for noun, count in counts.items() if count)


def _convert_to_cells(part: Part) -> list[Cell]:
    match part.kind:
        case "markdown" | "markdown_output":
            return [_make_markdown_cell(part.text)]
        case "html":
            return [_make_code_cell("pass", [part.output], "remove-input")]
        case "figure":
            opening_tags, attributes = get_figure_markup(part)
            image = _make_code_cell("pass", [part.output], "remove-input", image={"alt": attributes["alt"]})
            return [_make_markdown_cell(opening_tags), image, _make_markdown_cell("</div></div>")]
        case "folded":
            labels = {"code_prompt_show": f"Show {part.output}", "code_prompt_hide": f"Hide {part.output}"}
            return [_make_code_cell(part.text, [], "hide-input", **labels)]
    outputs = [{"output_type": "stream", "name": "stdout", "text": part.output}] if part.output else []
    return [_make_code_cell(part.text, outputs, part.kind)]


def _make_markdown_cell(source: str) -> Cell:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _make_code_cell(source: str, outputs: list[Any], tag: str, **options: object) -> Cell:
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {"tags": [tag], "mystnb": options},
        "source": source,
        "outputs": outputs,
    }
