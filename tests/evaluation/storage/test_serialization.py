import json
import zipfile

import pandas as pd
import pytest

import qverdict as qv
from qverdict.evaluation import statistics
from qverdict.evaluation.scoring.ensemble import EnsembleBuilder
from qverdict.evaluation.scoring.jackknife import Jackknife


@pytest.fixture
def saved(judged, tmp_path):
    qv.save(judged, tmp_path / "result.zip")
    return tmp_path / "result.zip"


def edit_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["comparison.json"] = change(members["comparison.json"].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_loaded_comparison_is_equal_and_can_be_rejudged(judged, saved):
    loaded = qv.load(saved)
    assert (loaded.summary(), loaded.methods) == (judged.summary(), judged.methods)
    pd.testing.assert_frame_equal(loaded.scores, judged.scores)
    assert loaded.rejudge(metric="f1").summary() == judged.rejudge(metric="f1").summary()


def test_loaded_comparison_keeps_its_answer_when_the_rules_change(judged, saved, monkeypatch):
    expected = judged.summary(), judged.models, judged.to_latex()
    monkeypatch.setattr(EnsembleBuilder, "select_weights", None)
    monkeypatch.setattr(Jackknife, "estimate_mean", None)
    monkeypatch.setattr(statistics, "decide_answer", None)
    loaded = qv.load(saved)
    assert (loaded.summary(), loaded.to_latex()) == expected[::2]
    pd.testing.assert_frame_equal(loaded.models, expected[1])


def test_loaded_comparison_says_that_it_cannot_refit(loans, saved):
    with pytest.raises(ValueError, match="refit before saving"):
        qv.load(saved).refit("LDA", *loans(100)[:2])


def test_later_format_and_a_foreign_record_are_refused(judged, saved):
    edit_manifest(saved, lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(ValueError, match="99"):
        qv.load(saved)
    qv.save(judged, saved)
    edit_manifest(saved, lambda text: text.replace('"record": "Design"', '"record": "eval"'))
    with pytest.raises(ValueError, match=r"result\.zip"):
        qv.load(saved)


def test_truncated_file_is_named(saved):
    saved.write_bytes(saved.read_bytes()[:3000])
    with pytest.raises(ValueError, match=r"result\.zip"):
        qv.load(saved)
