import numpy as np
import pandas as pd
import pytest

from qverdict.evaluation.splitting.groups import make_metadata

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=120)})
Y = np.arange(120) % 4 == 0


def test_each_repeat_tests_every_row_once_in_proportion():
    splits = make_metadata(X, Y).make_splits(5, 2, seed=0)
    for repeat in (splits[:5], splits[5:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(120))
    assert {(len(split.test), Y[split.test].sum()) for split in splits} == {(24, 6)}
    assert len({tuple(split.test) for split in splits}) == 10


def test_copies_and_groups_stay_on_one_side():
    table, groups = pd.concat([X[:100], X[:20]]), np.random.default_rng(1).integers(60, size=120)
    for train, test in make_metadata(table, Y, groups).make_splits(3, 3, seed=0):
        assert not set(table["x"].iloc[train]) & set(table["x"].iloc[test])
        assert not set(groups[train]) & set(groups[test])


def test_forward_splits_train_on_the_past_only():
    dates = pd.to_datetime("2020-01-01") + pd.to_timedelta(
        np.random.default_rng(2).integers(30, size=120), "D"
    )
    splits = make_metadata(X, Y, times=dates).make_splits(3, 1, seed=0)
    assert len(splits) == 3
    assert all(dates[train].max() < dates[test].min() for train, test in splits)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.zeros(120), {}, "two or more classes"),
        (X["x"], {}, "continuous target"),
        (np.where(Y, np.nan, 1), {}, "no label in 30 rows"),
        (pd.Series(Y)[::-1], {}, r"index of X in another order.*y.loc\[X.index\]"),
        (Y, {"groups": pd.Series(range(120))[::-1]}, "groups has the index of X in another order"),
        (pd.Series(Y, range(1, 121)), {}, "an index that overlaps that of X"),
        (Y, {"times": pd.Series(range(120), range(100, 220))}, "times has an index that overlaps"),
        (Y[:5], {}, "each of the 120 rows"),
        (np.arange(120) < 3, {}, "class True is too small for 5 folds: it has 3.*Merge it"),
        (Y, {"groups": Y}, "which stay together"),
        (Y, {"times": ["soon"] * 120}, "dates or numbers"),
        (Y, {"times": np.arange(120) // 60}, "three periods or more, and the times make only 2"),
        (np.arange(120) < 60, {"times": np.arange(120)}, "missing from one side of a forward split"),
    ],
)
def test_impossible_splits(y, options, message):
    with pytest.raises(ValueError, match=message):
        make_metadata(X, y, **options).make_splits(5, 1, seed=0)
