import re
from dataclasses import replace

import joblib
import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.naive_bayes import GaussianNB

import qverdict as qv
from qverdict.evaluation import statistics
from qverdict.evaluation.statistics import Estimate, pool_estimates


@pytest.fixture(scope="module")
def tables(loans):
    return {f"table {seed}": loans(150, seed)[:2] for seed in range(3)}


@pytest.fixture(scope="module")
def survey(tables, cheap):
    return qv.compare_tables(tables, **cheap)


def test_each_table_has_the_result_that_it_has_alone(survey, tables, cheap):
    alone = qv.compare(*tables["table 1"], n_repeats=1, **cheap)
    assert survey.results["table 1"].summary() == alone.summary()
    assert survey.table.loc["table 1", "difference"] == alone.difference().mean
    assert survey.difference().mean == pytest.approx(survey.table["difference"].mean())


def test_pooling_is_students_t_with_the_tables_errors_as_a_floor():
    means = [0.03, -0.01, 0.02, 0.05, 0.0]
    pooled = pool_estimates([Estimate(mean, 0.001, 99) for mean in means])
    assert pooled.interval() == pytest.approx(ttest_1samp(means, 0).confidence_interval())
    assert pool_estimates([Estimate(0.01, 0.04, 99)] * 4).error == pytest.approx(0.02)


def test_failed_table_is_listed_and_the_others_continue(survey, tables, cheap, tmp_path):
    X, y = tables["table 0"]
    bad = {"one class": (X, np.zeros(len(y))), "missing": tmp_path / "none.csv", "no table": 3}
    mixed = qv.compare_tables(bad | tables, **cheap)
    assert list(mixed.failures) == list(bad)
    assert mixed.difference() == survey.difference()
    assert mixed.sentence.endswith("Left out, having failed: one class, missing, no table.")
    with pytest.raises(ValueError, match="no table could be compared: one class: "):
        qv.compare_tables(bad, **cheap)


def test_second_call_finds_every_table_in_the_checkpoint(survey, tables, cheap, tmp_path, monkeypatch):
    qv.compare_tables(tables, checkpoint=tmp_path, **cheap)
    monkeypatch.setattr("qverdict.evaluation.search.tasks._run_task", None)
    assert qv.compare_tables(tables, checkpoint=tmp_path, **cheap).summary() == survey.summary()


def test_dask_result_equals_serial_result(survey, tables, cheap):
    distributed = pytest.importorskip("distributed")
    cluster = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**cluster), joblib.parallel_config("dask"):
        assert qv.compare_tables(tables, **cheap | {"n_jobs": -1}).summary() == survey.summary()


def test_forest_plot_has_each_table_and_the_pool(survey):
    labels = [label.get_text() for label in survey.plot().get_yticklabels()]
    assert sorted(labels[:-1]) == list(survey.results)
    assert labels[-1] == "All tables"


def test_saved_survey_keeps_its_results_when_the_rules_change(survey, tmp_path, monkeypatch):
    survey = replace(survey, failures={"absent": "there is no such file"})
    qv.save(survey, tmp_path / "survey.zip")
    expected = survey.summary(), survey.to_latex(), survey.methods
    by_family = survey.difference("kernel", "LDA")
    assert qv.load(tmp_path / "survey.zip").difference("kernel", "LDA") == by_family
    monkeypatch.setattr(statistics, "pool_estimates", None)
    monkeypatch.setattr(statistics, "decide_answer", None)
    loaded = qv.load(tmp_path / "survey.zip")
    assert (loaded.summary(), loaded.to_latex(), loaded.methods) == expected


def test_latex_has_a_row_for_each_model_and_a_column_for_each_table(survey):
    scores = " & ".join(f"{result.estimate('LDA').mean:.3f}" for result in survey.results.values())
    assert r"Model & table 0 & table 1 & table 2 \\" in survey.to_latex()
    assert rf"{{}}LDA & {scores} \\" in survey.to_latex()


def test_latex_continues_past_five_tables_and_marks_absent_models(survey, tables, cheap):
    other = qv.compare(*tables["table 0"], effort="quick", **cheap | {"classical": {"50%": GaussianNB()}})
    results = {f"t_{index}": survey.results["table 0"] for index in range(5)} | {"other": other}
    latex = replace(survey, results=results).to_latex("tab:x")
    assert re.findall(r"\\label\{(.*)\}", latex) == ["tab:x", "tab:x-2"]
    assert r"t\_4" in latex and r"{}50\% & {\textendash}" in latex and r"{}LDA & {\textendash} \\" in latex


def test_methods_state_shared_facts_once_and_each_tables_own(survey, loans, cheap):
    larger = qv.compare(*loans(200)[:2], n_repeats=1, **cheap)
    methods = replace(survey, results={"small": survey.results["table 0"], "large": larger}).methods
    assert methods.count("LinearDiscriminantAnalysis()") == methods.count("5 stratified outer folds") == 1
    assert "Table 'small': The table had 150 rows" in methods
    assert "Table 'large': The table had 200 rows" in methods
    assert "Student's t with the tables as the sample" in methods


def test_learning_curve_shrinks_the_training_rows_and_keeps_the_test_rows(loans, cheap, judged):
    X, y, _ = loans(400)
    curve = qv.learning_curve(X, y, [80, 30, 1000], **cheap)
    assert curve.table["rows"].tolist() == pytest.approx([30, 80, 320], abs=1)
    for small, middle, whole in zip(*(result.splits for result in curve.results.values()), strict=True):
        assert set(small.train) < set(middle.train) < set(whole.train)
        assert small.test.tolist() == middle.test.tolist() == whole.test.tolist()
    assert curve.results[1000].difference() == judged.difference()
    assert curve.table["classical"].is_monotonic_increasing
    assert "not shown to be better" in curve.sentence
    assert [tick.get_text() for tick in curve.plot().get_xticklabels()][-1] == "320"


@pytest.mark.parametrize("sizes", [[], [2], [30.5]])
def test_bad_sizes_are_refused(sizes, loans):
    with pytest.raises((ValueError, TypeError), match="size"):
        qv.learning_curve(*loans(50)[:2], sizes)
