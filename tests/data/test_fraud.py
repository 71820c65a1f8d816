import numpy as np
import pandas as pd
import pytest

from qverdict import load_table
from qverdict.data import fraud
from qverdict.data.bundled import DATA_DIRECTORY


@pytest.fixture(scope="module")
def table():
    return load_table("fraud")


def test_study_sample_holds_every_fraud_and_follows_its_seed(table):
    rows = fraud.sample_rows(table.y, 1476, random_state=1)
    assert list(fraud.select_study_features(table.X).columns) == [f"V{i}" for i in range(1, 11)]
    assert table.y.iloc[np.unique(rows)].value_counts().to_dict() == {0: 1476, 1: 492}
    assert np.array_equal(rows, fraud.sample_rows(table.y, 1476, random_state=1))
    assert not np.array_equal(rows, fraud.sample_rows(table.y, 1476, random_state=2))


def test_bundled_sample_holds_every_fraud_and_20_000_genuine_rows(table, tmp_path):
    X, y = pd.concat([table.X] * 2, ignore_index=True), pd.concat([table.y] * 2, ignore_index=True)
    fraud.write_bundled_sample(X, y, tmp_path / "cut.parquet")
    cut = pd.read_parquet(tmp_path / "cut.parquet")
    assert cut["Class"].value_counts().to_dict() == {0: 20_000, 1: 984}
    assert cut.dtypes.equals(pd.read_parquet(DATA_DIRECTORY / "fraud.parquet").dtypes)
    np.testing.assert_array_equal(cut[cut["Class"] == 1].iloc[:, :-1], X[y == 1])
    assert (DATA_DIRECTORY / "fraud.parquet").stat().st_size < 3e6


def test_another_kind_of_table_is_refused(table):
    with pytest.raises(ValueError, match="lacks V3"):
        fraud.select_study_features(table.X.drop(columns="V3"))
    with pytest.raises(ValueError, match="label its frauds 1"):
        fraud.sample_rows(table.y + 1, 3)
    with pytest.raises(ValueError, match="needs 3 genuine rows, but the table has 2"):
        fraud.sample_rows([0, 1, 0], 3)


def test_development_rows_are_a_quarter_whatever_the_precision_or_order(table):
    marked = fraud.get_development_mask(table.X)
    assert marked.mean() == pytest.approx(0.25, abs=0.01)
    assert table.y[marked].sum() == 126
    np.testing.assert_array_equal(fraud.get_development_mask(table.X[::-1] * (1 + 1e-12)), marked[::-1])


@pytest.mark.parametrize("labels", [["good", "bad"] * 100, [1, 2] * 100, [0] * 200 + [1]])
def test_other_labels_are_refused(labels):
    with pytest.raises(ValueError, match="at least 50 frauds labelled 1"):
        fraud.get_fraud_labels(pd.Series(labels))
