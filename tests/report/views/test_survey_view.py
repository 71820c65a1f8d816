import re

import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import qverdict as qv
from qverdict.evaluation.statistics import Estimate
from qverdict.report.run import Run
from qverdict.report.text import to_plain_text
from qverdict.report.views.survey_view import format_pooled_answer, show_answers


@pytest.fixture
def survey():
    sides = {"quantum": GaussianNB(), "classical": LinearDiscriminantAnalysis()}
    return qv.compare_tables(["iris", "haberman"], **sides, effort="quick", n_jobs=1)


def test_pooled_answer_is_given_once_with_one_interval(survey):
    text = to_plain_text(format_pooled_answer(survey))
    assert text.count("(a quick trial)") == 1 and len(re.findall(r"\d+% confidence interval", text)) == 1


def test_each_answer_stands_beside_its_deciding_interval(survey, tmp_path, monkeypatch):
    gain = Estimate(mean=0.0, error=0.01, freedom=10**6)
    survey.results["iris"]._estimates["quantum champion", "classical champion", "balanced_accuracy"] = gain
    monkeypatch.setenv("QVERDICT_RECORD", str(tmp_path))
    run = Run("test", {})
    show_answers(run, survey)
    run.finish()
    row = pd.read_csv(tmp_path / "answers.csv", index_col="Table").loc["iris"]
    assert row[["Answer", "Metric", "Margin"]].tolist() == ["no", "balanced accuracy", 0.03]
    assert row["Deciding confidence interval"].endswith("-0.016 to +0.016 (90%)")
