"""The sections of the report on a user's table, for the cases that the end-to-end test does not reach."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import qverdict as qv
from helpers import table_report
from qverdict.report.run import Run
from qverdict.report.text import to_plain_text

SIDES = {"quantum": GaussianNB(), "classical": LogisticRegression(), "effort": "quick", "n_jobs": 1}


def record_sentences(show, *arguments):
    run = Run("test", {})
    sentences = []
    run.say = sentences.append
    show(run, *arguments)
    return to_plain_text(" ".join(sentences))


@pytest.mark.parametrize(("target", "is_guessed"), [(None, True), ("class", False)])
def test_first_screen_has_the_target_one_interval_and_one_recommendation(target, is_guessed, tmp_path):
    credit = qv.load_table("credit-g")
    credit.X.join(credit.y).to_csv(tmp_path / "credit.csv", index=False)
    table = qv.load_table(tmp_path / "credit.csv", target)
    result = qv.compare(table.X, table.y, costs={"bad": 5, "good": 1}, **SIDES)
    screen = to_plain_text(table_report.format_first_screen(table, table, result))
    assert "Predict the column 'class'" in screen and ("No target was named" in screen) == is_guessed
    assert len(re.findall(r"\d+% confidence interval", screen)) == screen.count("interval") == 1
    assert "the margin is 0.02" in screen and screen.count("Use ") == 1
    assert "--keep-models models" in screen


def test_errors_of_three_classes_have_no_threshold():
    iris = qv.load_table("iris")
    result = qv.compare(iris.X, iris.y, **SIDES)
    error_rate = 1 - result.estimate("classical champion", "accuracy").mean
    text = record_sentences(table_report.show_errors, result)
    assert "no single threshold" in text and f"misclassifies {error_rate:.1%}" in text


def test_first_screen_offers_no_model_file_for_random_labels():
    iris = qv.load_table("iris")
    table = replace(
        iris, y=iris.y.sample(frac=1, random_state=np.random.default_rng(0)).reset_index(drop=True)
    )
    screen = table_report.format_first_screen(
        table, table, qv.compare(table.X, table.y, **SIDES), is_kept=True
    )
    assert "Use no model yet" in screen and "skops" not in screen
