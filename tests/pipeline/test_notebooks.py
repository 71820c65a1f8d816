"""What holds for every notebook."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from papermill.translators import PythonTranslator

from qverdict.pipeline.book.build import get_page_names
from qverdict.pipeline.cli import parse_arguments
from qverdict.pipeline.notebooks import read_notebook
from qverdict.report.locations import SOURCES

NOTEBOOKS = sorted((SOURCES / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read_code_cells(path):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]


def run_until_started(path, parameters):
    """Run the first cells as papermill would, in this process."""
    sources = ["".join(cell["source"]) for cell in read_code_cells(path)]
    sources.insert(1, PythonTranslator.codify(parameters))
    namespace = {"In": sources}
    for source in sources[:4]:
        exec(source, namespace)


def test_the_book_holds_every_notebook_and_every_page():
    prose = {
        path.relative_to(SOURCES / "book").with_suffix("").as_posix() for path in SOURCES.glob("book/**/*.md")
    }
    chapters = {path.stem for path in NOTEBOOKS} - {"findings", "your_tables"}
    assert set(get_page_names()) - {"index"} == chapters | prose


def test_every_command_in_the_documentation_parses():
    pages = [SOURCES / "README.md", *SOURCES.glob("book/**/*.md")]
    pattern = r"(?:^|`)qverdict ((?:report|audit|predict|sweep) [^`\n]+)"
    texts = (page.read_text("utf-8").replace("\\\n", " ") for page in pages)
    commands = [command for text in texts for command in re.findall(pattern, text, re.MULTILINE)]
    assert len(commands) > 10
    for command in commands:
        parse_arguments(shlex.split(command, comments=True))


def test_every_paper_cited_is_in_the_references():
    paths = [*NOTEBOOKS, *SOURCES.glob("book/**/*.md"), *SOURCES.glob("lib/**/*.py")]
    cited = {path.name: set(re.findall(r"arXiv:(\d{4}\.\d+)", path.read_text("utf-8"))) for path in paths}
    assert set().union(*cited.values()) == cited["references.md"] != set()


@every_notebook
def test_notebook_is_stored_without_outputs(path):
    assert all(cell["outputs"] == [] and cell["execution_count"] is None for cell in read_code_cells(path))


@every_notebook
def test_formatting_cells_are_collapsed_in_jupyter_and_no_others(path):
    for cell in read_code_cells(path):
        is_formatting = bool({"folded", "rules"} & set(cell["metadata"].get("tags", ())))
        assert cell["metadata"].get("jupyter", {}).get("source_hidden", False) == is_formatting


@every_notebook
def test_papermill_sees_each_parameter_and_each_has_a_rule(path):
    first = read_code_cells(path)[0]
    assert first["metadata"]["tags"] == ["parameters"]
    parameters = PythonTranslator.inspect(first | {"source": "".join(first["source"])})
    assert {parameter.name for parameter in parameters} == set(read_notebook(path).rules) >= {"quick"}
    assert all(parameter.help for parameter in parameters)
    assert set(read_notebook(path).descriptions) == {parameter.name for parameter in parameters}


@every_notebook
def test_notebook_rejects_a_misspelt_name_before_any_work(path):
    with pytest.raises(ValueError, match=r"unknown parameter 'quik' \(did you mean 'quick'\?\)") as error:
        run_until_started(path, {"quik": True})
    assert all(name in str(error.value) for name in read_notebook(path).rules)


@every_notebook
def test_notebook_rejects_an_impossible_value_before_any_work(path):
    with pytest.raises(ValueError, match="quick must be true or false, got 'maybe'"):
        run_until_started(path, {"quick": "maybe"})


def test_papermill_itself_fails_on_a_misspelt_name(tmp_path):
    notebook = SOURCES / "notebooks" / "sweep.ipynb"
    command = [sys.executable, "-m", "papermill", notebook, tmp_path / "out.ipynb", "-p", "swep", "iris"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "unknown parameter 'swep' (did you mean 'sweep'?)" in result.stderr
