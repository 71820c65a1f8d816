import re

import numpy as np
import pytest

import qverdict as qv
from helpers.circuits import show_circuit
from helpers.timing import check_agreement
from qverdict.report.locations import NOTEBOOKS, SOURCES
from qverdict.report.run import Run


def test_circuit_description_comes_from_feature_map(monkeypatch):
    texts = []
    monkeypatch.setattr(Run, "say", lambda _, text: texts.append(text))
    show_circuit(Run("toy", {}), qv.ReuploadingMap(4, 3), n_features=4)
    assert "4 qubits, 144 weights and 82 gates, including 6 entangling gates. That is too large" in texts[0]


@pytest.mark.parametrize("value", [1.001, np.nan])
def test_benchmark_rejects_unequal_results(value):
    with pytest.raises(RuntimeError, match="the two results differ by"):
        check_agreement([1.0, value], [1.0, 1.0])


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_linked_terms_are_in_glossary(path):
    """This also covers text that a quick build does not generate."""
    entries = (SOURCES / "book" / "glossary.md").read_text("utf-8").casefold().splitlines()
    links = re.findall(r"\{term\}+`(?:[^`<]*<)?([^`>{]*)>?`", path.read_text("utf-8"))
    assert [link for link in links if link.casefold() not in entries] == []
