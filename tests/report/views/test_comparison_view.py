import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import qverdict as qv
from qverdict.evaluation.presentation import notes
from qverdict.report.records import read_record
from qverdict.report.run import Run
from qverdict.report.views import comparison_view

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 2))
Y = X[:, 0] + RNG.normal(size=90) > 0.3


def compare(y, **options):
    sides = {"quantum": {"$a_b$ <i>": LogisticRegression()}, "classical": DecisionTreeClassifier(max_depth=2)}
    return qv.compare(X, y, **sides, effort="quick", n_jobs=1, **options)


@pytest.mark.parametrize(
    ("y", "curves"),
    [(np.where(Y, r"$\frac$", "<b>"), True), (np.arange(90) % 3, False)],
    ids=["two", "three"],
)
def test_comparison_reaches_the_record(y, curves, tmp_path, monkeypatch):
    monkeypatch.setenv("QVERDICT_RECORD", str(tmp_path / "run"))
    run = Run("test", {})
    comparison_view.show_comparison(run, compare(y))
    run.finish()
    files = read_record(tmp_path / "run")["files"]
    assert {"fair_verdict.png", "fair_models.csv", "fair_folds.csv", "fair_confusion.png"} <= set(files)
    assert ("fair_curves.png" in files) == curves


def test_averaged_curves_enclose_the_reported_areas():
    result, (roc, precision_recall) = compare(Y, prevalence=0.1), Figure().subplots(2)
    result.plot_roc(roc)
    result.plot_precision_recall(precision_recall)
    for ax, metric in ((roc, "auc"), (precision_recall, "average_precision")):
        areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines]
        expected = [result.estimate(name, metric).mean for name in comparison_view.MAIN_MODELS]
        assert areas == pytest.approx(expected, abs=0.005)


def test_for_cost_the_quantum_side_is_ahead_on_the_left():
    result = compare(Y, metric="cost", costs={False: 1, True: 3})
    ax = result.plot_verdict(Figure().subplots())
    assert (ax.get_title("left"), ax.get_title("right")) == ("quantum ahead", "classical ahead")


@pytest.mark.parametrize(
    ("question", "limit"), [({"metric": "f1"}, 1), ({"metric": "cost", "costs": {False: 1, True: 3}}, 3)]
)
def test_no_interval_is_shown_past_what_the_metric_allows(question, limit):
    result = compare(Y, **question, times=np.arange(90))
    vars(result._jackknife)["test_to_train"] = 1e6  # This widens the corrected t a thousandfold,
    vars(result._jackknife)["has_enough_groups"] = False  # and this makes the champions use it.
    assert f"interval {-limit:+.3f} to {limit:+.3f})" in result.sentence
    bars = result.plot_verdict(Figure().subplots()).lines
    assert tuple(bars[0].get_xdata()) == (-limit, limit)
    for cell in notes.make_model_table(result)["95% confidence interval"]:
        assert float(cell.split(" to ")[0]) >= 0
