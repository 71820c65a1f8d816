import numpy as np
import pandas as pd
import pytest

import qverdict as qv
from qverdict.evaluation.splitting.duplicates import find_duplicates


def find_records(X, y, copies=None):
    return find_duplicates(pd.DataFrame(X), pd.factorize(np.asarray(y))[0], copies)


@pytest.mark.parametrize("width", [1, 2, 5, 30])
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_each_record_four_times_stays_together(width, noise):
    rng, record = np.random.default_rng(width), np.repeat(np.arange(100), 4)
    X = rng.normal(size=(100, width))[record] + noise * rng.normal(size=(400, width))
    found, counts = find_records(X, record % 2)
    assert (found.reshape(100, 4) == found[::4, None]).all() and len(set(found)) > 85
    assert counts.exact + counts.near == 400


@pytest.mark.parametrize("shape", [(3000, 1), (500, 2), (500, 20)])
def test_ordinary_rows_are_left_alone(shape):
    rng = np.random.default_rng(0)
    assert len(set(find_records(rng.lognormal(size=shape), rng.integers(2, size=shape[0]))[0])) == shape[0]


@pytest.mark.parametrize("spelling", [pd.DataFrame, lambda X: pd.get_dummies(pd.DataFrame(X).astype(str))])
@pytest.mark.parametrize("levels", [[50], [2, 2], [4, 2, 2], [4, 4, 4, 4, 4]])
def test_coarse_columns_agree_by_chance(levels, spelling):
    X = np.random.default_rng(0).integers(levels, size=(400, len(levels)))
    if levels == [50] and spelling is not pd.DataFrame:
        X //= 10
    found, counts = find_records(spelling(X), X.sum(axis=1) % 2 ^ (np.arange(400) % 7 == 0))
    assert len(set(found)) == 400 and counts.coincidental > 100


def test_copies_are_found_among_coarse_columns_too():
    record = np.repeat(np.arange(100), 4)
    assert (
        find_records(np.random.default_rng(0).integers(4, size=(100, 5))[record], record % 2)[1].exact == 400
    )


@pytest.mark.parametrize(
    ("name", "are_copies"),
    [("mammographic", False), ("red-wine", True), ("maternal-health", True), ("fraud", True)],
)
def test_real_tables(name, are_copies):
    table = qv.load_table(name)
    counts = find_records(table.X, table.y)[1]
    assert (counts.exact > counts.coincidental) == are_copies


def test_missing_values_and_signed_zeros_do_not_hide_a_copy():
    table = {"x": [0.0, -0.0, np.nan, np.nan, 1.0], "c": ["a", "a", None, None, "a"]}
    assert find_records(table, [0] * 5, copies=True)[0].tolist() == [0, 0, 1, 1, 2]
    assert find_records(table, [0] * 5, copies=False)[0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("record_count", "copy_count"), [(16, 35), (12, 150), (40, 60)])
def test_large_clusters_of_near_duplicates_stay_together(record_count, copy_count):
    rng = np.random.default_rng(0)
    record = np.repeat(np.arange(record_count), copy_count)
    X = rng.normal(size=(record_count, 4))[record] + 1e-3 * rng.normal(size=(len(record), 4))
    assert np.array_equal(find_records(X, record % 2)[0], record)


@pytest.mark.parametrize("labels", ["one cluster a class", "mixed within clusters"])
def test_tight_clusters_that_are_not_records_are_split_freely(labels):
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(8), 60)
    X = rng.normal(size=(8, 4))[cluster] + 1e-3 * rng.normal(size=(480, 4))
    y = cluster if labels == "one cluster a class" else rng.integers(2, size=480)
    assert len(set(find_records(X, y)[0])) == 480
