"""Execute a chapter's cells in this process, so that a test can inspect its variables and its text."""

import json
from unittest.mock import patch

from matplotlib import pyplot as plt

from qverdict.report.locations import NOTEBOOKS
from qverdict.report.run import Run


def run_shown_cells(chapter, until=None, edit=None, **parameters):
    """Return the variables of the cells that the page shows, up to the cell that defines ``until``.

    ``edit`` is an (old, new) pair that is replaced in the code, as a reader would edit it.
    """
    cells = [(tags, code) for tags, code in _read_code_cells(chapter) if tags in ([], ["parameters"])]
    if edit:
        assert any(edit[0] in code for _, code in cells)
        cells = [(tags, code.replace(*edit)) for tags, code in cells]
    return _execute(cells, until, parameters)


def run_all_cells(chapter, until=None, **parameters):
    """Return the variables of all the cells, and the page's generated text. No record is written."""
    texts = []
    with (
        patch.object(Run, "say", lambda _, markdown: texts.append(markdown)),
        patch.object(Run, "answer", lambda _, markdown: texts.insert(0, markdown)),
        patch.object(Run, "figure", lambda _, name, figure, caption="": texts.append(caption)),
        patch.object(Run, "finish"),
        plt.rc_context(),
    ):
        variables = _execute(_read_code_cells(chapter), until, parameters)
    plt.close("all")
    return variables, texts


def _read_code_cells(chapter):
    cells = json.loads((NOTEBOOKS / f"{chapter}.ipynb").read_bytes())["cells"]
    code_cells = [cell for cell in cells if cell["cell_type"] == "code"]
    return [(cell["metadata"].get("tags", []), "".join(cell["source"])) for cell in code_cells]


def _execute(cells, until, parameters):
    variables = {}
    for tags, code in cells:
        if until in variables:
            break
        exec(code, variables)
        if "parameters" in tags:
            assert parameters.keys() <= variables.keys()
            variables |= parameters
    return variables
