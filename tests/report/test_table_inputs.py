import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import qverdict as qv
from qverdict.report import rules
from qverdict.report.table_inputs import parse_class_options, parse_costs, sample_table

CHEAP = {"quantum": GaussianNB(), "classical": LinearDiscriminantAnalysis(), "effort": "quick", "n_jobs": 1}


def write_table(counts, directory):
    codes = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(codes), 2)) + codes[:, None]
    pd.DataFrame(X).add_prefix("x").assign(label=np.array(list("abc"))[codes]).to_csv(
        directory / "t.csv", index=False
    )
    return qv.load_table(directory / "t.csv")


def compare_table(table, positive=None, costs=(), prevalence=None, **options):
    return qv.compare(table.X, table.y, **parse_class_options(table, positive, costs, prevalence), **options)


def test_sample_is_weighted_back_to_the_tables_prevalence(tmp_path):
    sample = sample_table(write_table([9900, 100], tmp_path), 600, seed=0)
    assert (sample.y == "b").mean() > 0.1
    result = compare_table(sample, costs=["b=20", "a=1"], **CHEAP)
    assert result.objective.metric == "average_precision"
    assert result.estimate("constant", "cost").mean == pytest.approx(0.01 * 20)
    assert result.estimate("constant").mean == pytest.approx(0.01)
    pooled = qv.compare_tables({"t": sample_table(sample, 300, seed=0)}, **CHEAP).results["t"]
    assert pooled.estimate("constant").mean == pytest.approx(0.01)
    assert compare_table(sample, prevalence=0.002, **CHEAP).estimate("constant").mean == pytest.approx(0.002)


def test_sample_of_three_classes_is_weighted_back_too(tmp_path):
    sample = sample_table(write_table([9000, 900, 100], tmp_path), 400, seed=0)
    assert compare_table(sample, metric="accuracy", **CHEAP).estimate("constant").mean == pytest.approx(0.9)


def test_boolean_labels_take_typed_costs_and_a_typed_positive_class(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 2))).add_prefix("x")
    X.assign(label=X["x0"] > 1.6).to_parquet(tmp_path / "t.parquet")
    sample = sample_table(qv.load_table(tmp_path / "t.parquet"), 300, seed=0)
    objective = compare_table(sample, positive="true", costs=["True=5", "false=1"], **CHEAP).objective
    assert (objective.classes, objective.positive, objective.costs.tolist()) == ((False, True), 1, [1, 5])


def test_proportional_sample_needs_no_weighting(tmp_path):
    sample = sample_table(write_table([700, 300], tmp_path), 333, seed=0)
    assert compare_table(sample, **CHEAP).objective.class_proportions is None


def test_thresholds_follow_the_tables_prevalence_when_train_size_oversamples(tmp_path):
    table = write_table([3900, 100], tmp_path)
    result = qv.compare(table.X, table.y, metric="accuracy", train_size=200, **CHEAP)
    assert result.estimate("classical champion").mean > result.estimate("constant").mean - 0.005


@pytest.mark.parametrize(
    ("items", "classes", "positive", "expected"),
    [
        (["8000", "500"], ["bad", "good"], 0, {"bad": 8000, "good": 500}),
        (["8000", "500"], [0, 1], 1, {1: 8000, 0: 500}),
        (["+1: 2.5", "-1=1e3"], [-1, 1], 1, {1: 2.5, -1: 1000}),
        (["a=b=3", "C:1", "d=2"], ["a=b", "c", "d"], None, {"a=b": 3, "c": 1, "d": 2}),
    ],
)
def test_parse_costs(items, classes, positive, expected):
    assert parse_costs(items, classes, positive) == expected


@pytest.mark.parametrize(
    "items", [["5"], ["bad=5"], ["bad=5", "1"], ["five", "1"], ["8", "000", "500"], ["-5", "1"]]
)
def test_unclear_costs_are_refused(items):
    with pytest.raises(ValueError, match="as in --costs=bad=1,good=1"):
        parse_costs(items, ["bad", "good"], 0)


def test_sample_keeps_enough_of_each_of_many_classes_for_the_folds(tmp_path):
    y = np.repeat(np.arange(25), [6] + [80] * 24)
    pd.DataFrame({"x": np.random.default_rng(0).normal(y), "y": y}).to_csv(tmp_path / "t.csv", index=False)
    sample = sample_table(qv.load_table(tmp_path / "t.csv"), 400, seed=0)
    assert sample.y.value_counts().min() >= 5 and len(sample.y) < 600


@pytest.mark.parametrize("classes", [["-", "+"], ["<=50K", ">50K"], ["late, unpaid", "it's paid"]])
def test_example_in_the_costs_error_works_as_typed(classes):
    with pytest.raises(ValueError) as error:
        parse_costs(["5"], classes, 0)
    (argument,) = shlex.split(re.search(r"as in (.*) \(got", str(error.value))[1])
    items = rules.list_of(rules.text()).convert(argument.removeprefix("--costs="))
    assert parse_costs(items, classes, 0) == dict.fromkeys(classes, 1)
