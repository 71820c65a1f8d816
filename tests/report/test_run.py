"""A run that a person starts in Jupyter, without the runner."""

import pytest

from qverdict.pipeline.notebooks import read_bundled_notebook
from qverdict.pipeline.runner import RunRequest
from qverdict.report.cells import get_code_cells, replace_defaults
from qverdict.report.locations import BUILD_VARIABLE
from qverdict.report.records import read_record
from qverdict.report.run import Run, start

NOTEBOOK = read_bundled_notebook("your_data")
CELLS = get_code_cells(NOTEBOOK.source)


@pytest.fixture
def run_manually(tmp_path, monkeypatch):
    """Return a function that finishes a run with these cells in its history, and gives its directory."""
    monkeypatch.setenv(BUILD_VARIABLE, str(tmp_path))

    def finish(cells, **values):
        before = set(tmp_path.glob("runs/[a-z]*"))
        namespace = NOTEBOOK.defaults | values | {"In": ["", *cells]}
        start("your_data", NOTEBOOK.rules, namespace, quick={"effort": "quick"}).finish()
        (directory,) = set(tmp_path.glob("runs/[a-z]*")) - before
        return directory

    return finish


@pytest.mark.parametrize("values", [{}, {"seed": 3}, {"quick": True}])
def test_a_manual_run_uses_the_same_record_directory_as_the_runner(run_manually, tmp_path, values):
    cells = [replace_defaults(CELLS[0], values), *CELLS[1:], "invalid syntax (", CELLS[-1] + "  # Once more."]
    assert run_manually(cells, **values) == RunRequest(NOTEBOOK, values, tmp_path).record_directory


@pytest.mark.parametrize("quick", [False, True])
def test_the_front_page_reads_a_manual_run_with_its_effective_parameters(run_manually, quick):
    run_manually(CELLS, quick=quick)
    record = Run("findings", {"quick": quick}).chapter("your_data")
    assert record["parameters"]["effort"] == ("quick" if quick else "standard")


def test_each_edited_notebook_has_a_record_of_its_own(run_manually):
    directories = [run_manually([*CELLS[:-1], CELLS[-1] + edit]) for edit in ("", "\nx = 1", "\nx = 2")]
    assert directories[0].name == "your_data"
    assert len({read_record(directory)["notebook"] + directory.name for directory in directories}) == 3


def test_values_replace_defaults_of_any_shape():
    cell = 'é = "é"  # Kept: é.\nsizes = [\n    1,\n]  # Also.\nother = 1\n'
    expected = 'é = "a\\"b"  # Kept: é.\nsizes = [2.0, None]  # Also.\nother = 1\n'
    assert replace_defaults(cell, {"é": 'a"b', "sizes": [2.0, None]}) == expected
