"""The limits on the size of a table, in every format."""

import pyarrow as pa
import pytest
import python_calamine
from pyarrow.parquet import ParquetFile

from qverdict import load_table
from qverdict.data.io import limits


@pytest.mark.parametrize(
    ("limit", "unit"), [("ROWS", "rows"), ("COLUMNS", "columns"), ("CELLS", "cells"), ("BYTES", "bytes")]
)
def test_limits_hold_for_every_format(loans_arff, loans, tmp_path, monkeypatch, limit, unit):
    loans.to_csv(tmp_path / "a.csv")
    loans.to_excel(tmp_path / "a.xlsx")
    loans.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.arff").write_text(loans_arff, encoding="utf-8")
    monkeypatch.setattr(limits, f"MAX_{limit}", 3)
    monkeypatch.setattr(limits, "SPARE_ROWS", 1)
    monkeypatch.setattr(pa, "concat_arrays", None)  # Refused before any table is built.
    monkeypatch.setattr(ParquetFile, "read", None)
    monkeypatch.setattr(python_calamine, "CalamineWorkbook", None)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{unit}, past the limit of 3"):
            load_table(path)


def test_table_of_exactly_the_limit_is_read(loans_arff, loans, assert_loans, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("Loans\n" + loans.to_csv(index=False).replace("\n", "\n\n\n"), "utf-8")
    loans.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    loans.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.arff").write_text("% More\n" * 100 + loans_arff, encoding="utf-8")
    monkeypatch.setattr(limits, "MAX_CELLS", 160)
    for path in tmp_path.iterdir():
        monkeypatch.setattr(limits, "MAX_ROWS", 40)
        assert_loans(load_table(path))
        monkeypatch.setattr(limits, "MAX_ROWS", 39)
        with pytest.raises(ValueError, match="spans 40 rows, past the limit of 39"):
            load_table(path)


def test_more_than_20_000_columns_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(("1," * 20_000 + "1\n") * 3, "utf-8")
    with pytest.raises(ValueError, match="spans 20,001 columns, past the limit of 20,000"):
        load_table(tmp_path / "a.csv")
