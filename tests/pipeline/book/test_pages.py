from qverdict.pipeline.book.pages import make_page


def code(source, *outputs, tags=()):
    return {"cell_type": "code", "source": [source], "metadata": {"tags": tags}, "outputs": list(outputs)}


def shown(mime, content):
    return {"output_type": "display_data", "data": {mime: [content], "text/plain": "<repr>"}, "metadata": {}}


def prose(text):
    return {"cell_type": "markdown", "source": [text], "metadata": {}}


def printed(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def page_of(*cells):
    metadata = {"kernelspec": {}, "language_info": {}, "papermill": {"input_path": "/home"}}
    return make_page({"cells": cells, "metadata": metadata}, "index", {"b"}, "toy.ipynb")


def test_a_page_opens_with_the_answer_and_holds_no_raw_output():
    answer = '<div class="qv-answer">No.</div>'
    page = page_of(
        prose("# Title"),
        code("data = 'iris'", tags=["parameters"]),
        code("data = '/home/someone/loans.csv'", tags=["injected-parameters"]),
        code("start()", shown("text/markdown", answer), printed("raw"), tags=["folded"]),
        code(
            "fit()",
            printed("0.9"),
            printed("a warning", "stderr"),
            printed("5"),
            shown("text/plain", "Model()"),
        ),
        code("say()", shown("text/markdown", "[Here](a.md), [gone](b.ipynb#top)"), tags=["folded"]),
    )
    sources = [cell["source"] for cell in page["cells"]]
    assert 'href="toy.ipynb"' in sources.pop(2)
    assert sources == ["# Title", answer, "data = 'iris'", "fit()", "[Here](a.md), gone", "start()\n\nsay()"]
    assert [output for cell in page["cells"] for output in cell.get("outputs", [])] == [printed("0.95")]
    assert "papermill" not in page["metadata"]


def test_a_section_with_a_table_has_one_fold_and_no_code_is_lost():
    table = shown("text/html", "<table></table>")
    page = page_of(
        prose("# Title"),
        code("a", tags=["parameters"]),
        prose("More.\n\n## The *data*\n\n```\n## no heading\n```"),
        code("b", table, tags=["folded"]),
        code("c", table, tags=["folded"]),
        prose("## Between"),
        code("d", tags=["folded"]),
        code("e", shown("text/markdown", "## Costs"), table, tags=["folded"]),
        prose("## Limits"),
        code("f", tags=["folded"]),
    )
    folds = [cell for cell in page["cells"] if cell["metadata"].get("tags") == ["hide-input"]]
    assert {cell["metadata"]["mystnb"]["code_prompt_show"]: cell["source"].split() for cell in folds} == {
        "Show the code for the tables in “The data”": ["a", "b", "c"],
        "Show the code for the table in “Costs”": ["d", "e", "f"],
    }
