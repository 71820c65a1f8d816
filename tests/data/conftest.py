import numpy as np
import pandas as pd
import pytest

from qverdict import load_table


@pytest.fixture
def loans():
    """A clean table, as every awkward spelling of it must be read."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 70, 40),
            "income": rng.integers(90_000, 9_000_000, 40) / 100,
            "city": pd.Categorical(rng.choice(["München", "New York", "Paris"], 40)),
            "default": rng.choice(["no", "yes"], 40),
        }
    )


@pytest.fixture
def load_content(tmp_path):
    """Write text or a frame to a file, and load it."""

    def load_content(content, *args, name="table.csv", **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_bytes(text.encode())
        return load_table(tmp_path / name, *args, **options)

    return load_content


@pytest.fixture
def assert_loans(loans):
    def check(table):
        pd.testing.assert_frame_equal(table.X, loans.iloc[:, :-1])
        assert table.y.tolist() == loans["default"].tolist()

    return check


@pytest.fixture
def typed_rows():
    """Rows as people type them, and what each cell means."""
    rng, n = np.random.default_rng(0), 60
    days = pd.to_datetime("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, n), unit="D")
    expected = pd.DataFrame(
        {
            "vip": pd.Categorical(rng.choice(["TRUE", "FALSE"], n)),
            "branch": pd.Categorical(rng.choice(["01", "02", "03"], n)),
            "home": pd.Categorical(rng.choice(["Own", "Rent"], n)),
            "rate": rng.integers(2, 30, n) / 100,
            "income": rng.integers(100_000, 9_000_000, n) / 100,
            "term": rng.choice([36, 60], n),
            "opened": days.as_unit("us"),
            "score": np.where(np.arange(n) % 9 == 0, np.nan, rng.integers(80, 120, n)),
            "insured": rng.integers(0, 2, n),
        }
    )
    cells = pd.DataFrame(
        {
            "customer_id": [f"{7 * i + 7:03}" for i in range(n)],
            "vip": expected["vip"].astype(str),
            "branch": expected["branch"].astype(str),
            "home": expected["home"].astype(str),
            "rate": [f"{100 * rate:.0f}%" for rate in expected["rate"]],
            "income": [f"${income:,.2f}" for income in expected["income"]],
            "term": [f"{term} months" for term in expected["term"]],
            "opened": days.strftime("%d/%m/%y"),
            "score": expected["score"].fillna(-9999).astype(int).astype(str),
            "insured": np.where(expected["insured"], "x", ""),
            "default": np.where((expected["vip"] == "TRUE") ^ (expected["branch"] == "02"), "bad", "good"),
        }
    )
    return cells, expected


@pytest.fixture
def reader(typed_rows, load_content):
    return load_content(typed_rows[0], "default", categorical=["branch"]).reader


@pytest.fixture
def loans_arff(loans):
    """The clean table as the text of an ARFF file."""
    header = """% A comment
@RELATION loans
@attribute age integer
@attribute\tincome REAL
@attribute city {München, 'New York', Paris}
@attribute default {yes, no}
@data
"""
    return header + "".join(
        f"{age},{income},'{city}',{label}\n" for age, income, city, label in loans.to_numpy()
    )
