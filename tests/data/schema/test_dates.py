"""Dates as people type them."""

import pandas as pd
import pytest


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
    ],
)
def test_date_formats_are_parsed(infer_column, form):
    dates = pd.to_datetime(["2024-02-01", "2024-01-31", "2023-12-05"])
    assert infer_column(list(dates.strftime(form)))[0].tolist() == list(dates)


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y %H:%M"])
def test_two_digit_years_keep_their_order_across_a_century(infer_column, form):
    births = pd.to_datetime([f"{year}-03-25" for year in range(1941, 2006, 4)])
    values, notes = infer_column(list(births.strftime(form)))
    assert values.tolist() == list(births) and "two-digit years" in notes[0]


@pytest.mark.parametrize(("first", "last"), [(1935, 1964), (1960, 2020)])
def test_birth_dates_lie_in_the_past(infer_column, first, last):
    years = list(range(first, last + 1))
    assert (
        infer_column([f"1/31/{year % 100:02}" for year in years], "date_of_birth")[0].dt.year.tolist()
        == years
    )


def test_four_digit_years_determine_the_century(infer_column):
    values, _ = infer_column(["1/31/60", "1/31/66", "1/31/1936", "1/31/1964"])
    assert values.dt.year.tolist() == [1960, 1966, 1936, 1964]


def test_times_are_converted_to_utc(infer_column):
    values, _ = infer_column(["2024-01-01T12:00:00+02:00", "2024-01-01T10:00:00Z", "2024-01-01 10:00"])
    assert set(values) == {pd.Timestamp("2024-01-01 10:00")}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "whether the day or the month"),
        (["13/02/2024", "02/13/2024"], "mixes"),
        (["1/31/45", "1/31/64"], "'1/31/64', whose century is ambiguous"),
        ([f"1/31/{year:02}" for year in range(100)], "century is ambiguous"),
        (["24-01-31", "24-02-07"], "first or last"),
    ],
)
def test_ambiguous_dates_are_refused(infer_column, cells, message):
    with pytest.raises(ValueError, match=message):
        infer_column(cells)
