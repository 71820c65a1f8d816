"""Parquet files."""

from decimal import Decimal

import pandas as pd

from qverdict import load_table


def test_parquet_types_are_converted(tmp_path):
    frame = pd.DataFrame(
        {
            "price": [Decimal("1.234"), Decimal("2.000"), None],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "when": pd.to_datetime(["2024-01-01 01:00+01:00"] * 2 + ["2024-01-02 01:00+01:00"]),
            "code": pd.Categorical(["1", "2", "1"]),
            "tags": [["a"], [], ["b"]],
            "label": [True, False, True],
        }
    )
    frame.to_parquet(tmp_path / "types.parquet")
    table = load_table(tmp_path / "types.parquet")
    assert table.X.iloc[0].tolist() == [1.234, 1, pd.Timestamp("2024-01-01"), "1"]
    assert table.y.tolist() == [True, False, True]
    assert "Dropped 'tags'" in table.notes[0]
