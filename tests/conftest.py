import json
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--book", type=Path, help="the built book that the page tests read (default: a toy book)"
    )


PARAMETERS = """\
n = 1  # a size
data = "none"  # a file
quick = False  # small"""
RULES = """\
from qverdict.report import rules
RULES = {"n": rules.integer(1), "data": rules.text(), "quick": rules.flag()}"""
START = """\
import os, pathlib, time
from qverdict.report.run import start
run = start("toy", RULES, globals())"""


@pytest.fixture(scope="session")
def write_notebook():
    """Return a function that writes a notebook of the book's form around one cell of code."""

    def make_cell(source, *tags):
        return {
            "cell_type": "code",
            "source": source,
            "metadata": {"tags": tags, "jupyter": {"source_hidden": "folded" in tags}},
            "outputs": [],
            "execution_count": None,
        }

    def write(path, body, text="# A toy chapter", shown="", **runner_metadata):
        cells = [{"cell_type": "markdown", "source": text, "metadata": {}}]
        cells += [
            make_cell(PARAMETERS, "parameters"),
            make_cell(RULES, "rules"),
            make_cell(START, "folded"),
            *([make_cell(shown)] if shown else []),
            make_cell(body, "folded"),
            make_cell("run.finish()", "folded"),
        ]
        metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
        metadata["qverdict"] = runner_metadata
        path.write_text(
            json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})
        )
        return path

    return write
