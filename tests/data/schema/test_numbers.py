"""Numbers as people type them."""

import re

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "20", "-0,25"], [1.5, 20, -0.25]),
        (["1.234,5", "1.000", "12"], [1234.5, 1000, 12]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.50", "7"], [1234.5, 7]),
        (["12.5%", "100 %", "0"], [0.125, 1, 0]),
        (["$1,200.50", "($30.00)", "-$4", "$-5", "6-"], [1200.5, -30, -4, -5, -6]),
        (["12,50 €", "\N{MINUS SIGN}3 €"], [12.5, -3]),
        (["9:30", "23:15"], [9.5, 23.25]),
        (["30:15:00", "1 day, 6:00:00", "-1 days +23:00:00", "-0:30:00"], [30.25, 30, -1, -0.5]),
        (["1.5", "2.25", "3,5"], [1.5, 2.25, 3.5]),
        (["EUR 5", "7 EUR"], [5, 7]),
        (["$2 million", "$0.5 million"], [2, 0.5]),
        (["$45,000", "$20,000"], [45_000, 20_000]),
        ([f"{weight}.5kg" for weight in range(20)], np.arange(20) + 0.5),
        (["21.5 °C", "-3 °C"], [21.5, -3]),
        (["90 mg/dL", "110 mg/dl"], [90, 110]),
        (["80 m²", "45 m²"], [80, 45]),
        (["36 months", "1 month"], [36, 1]),
        (["\uff11\uff12", "1,5E-3"], [12, 0.0015]),
        (["1", "?", "n/a", "-", "#DIV/0!", "", "None", "2"], [1, *[np.nan] * 6, 2]),
        (["1", "inf", "2"], [1, np.nan, 2]),
        ([1.234, "5,5", 7], [1.234, 5.5, 7]),
    ],
)
def test_number_spellings_are_parsed(infer_column, cells, expected):
    np.testing.assert_allclose(infer_column(cells)[0].to_numpy(dtype=float), expected, rtol=1e-15)


def test_ambiguous_decimal_mark_follows_the_table_or_is_refused(load_content):
    assert load_content("a;b;y\n1.250;0,5;p\n950;1,5;q\n").X["a"].tolist() == [1250, 950]
    assert load_content("a;b;y\n1.250;0.5;p\n950;1.5;q\n").X["a"].tolist() == [1.25, 950]
    assert load_content('a,y\n"1,250",p\n950,q\n').X["a"].tolist() == [1250, 950]
    assert load_content("a,y\n1.250,p\n950,q\n").X["a"].tolist() == [1.25, 950]
    with pytest.raises(
        ValueError, match=r"'a' holds '1\.250', where the mark may separate decimals or thousands"
    ):
        load_content("a;y\n1.250;p\n950;q\n")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_multiple_choice_column_does_not_set_the_decimal_mark(load_content, delimiter):
    frame = pd.DataFrame(
        {"channels": ["1,3", "2,4", "1"], "income": ["45,000", "950", "20,000"], "y": list("pqp")}
    )
    text = frame.to_csv(index=False, sep=delimiter)
    if delimiter == ",":
        assert load_content(text).X.to_dict("list") == {
            "channels": ["1,3", "2,4", "1"],
            "income": [45_000, 950, 20_000],
        }
    else:
        with pytest.raises(ValueError, match="'income' holds '45,000', where the mark may separate"):
            load_content(text)


@pytest.mark.parametrize(
    "text",
    [
        'a,b,y\n"45,000","0,5",p\n950,"7,25",q\n',
        "a\ty\n45,000\tp\n20,000\tq\n",
        "a;y\n45.000;p\n20.000;q\n",
        "a;y\n1,250;p\n0,5;q\n0.5;q\n",
    ],
)
def test_conflicting_or_absent_evidence_of_the_mark_is_refused(load_content, text):
    with pytest.raises(ValueError, match="where the mark may separate decimals or thousands"):
        load_content(text)


@pytest.mark.parametrize(
    ("template", "cell"),
    [
        ("{}000", "2 million"),
        ("{}", "12%"),
        ("{}", "2kg"),
        ("{}", "1:30"),
        ("${},000", "$2 million"),
        ("${} K", "$2 M"),
        ("${} USD", "$100 CAD"),
        ("${} yearly", "$20 hourly"),
        ("${}", "€5"),
        ("{} ms", "2 m"),
        ("{} mW", "2 MW"),
        ("{}:30", "1:02:10"),
    ],
)
def test_cell_on_another_scale_is_refused_in_a_table_and_counted_in_new_rows(
    infer_column, load_content, template, cell
):
    cells = [template.format(number) for number in range(21, 61, 2)]
    with pytest.raises(ValueError, match=f"column 'c' holds .*'{re.escape(cell)}'.* different scales"):
        infer_column([*cells, cell])
    reader = load_content(pd.DataFrame({"c": cells, "y": [0, 1] * 10})).reader
    X, counts = reader.read(pd.DataFrame({"c": [cell, cells[0]]}))
    assert (X["c"].isna().tolist(), counts.unreadable) == ([True, False], {"c": 1})


@pytest.mark.parametrize("write", [float, str, lambda value: str(value).replace(".", ",")])
@pytest.mark.parametrize(
    ("values", "codes"),
    [([85, 100, 115], [-9999]), ([-12.5, 3, 31], [-999.9]), ([20_000, 90_000], [-99, -9999])],
)
def test_negative_run_of_nines_apart_from_the_values_is_missing(infer_column, values, codes, write):
    actual, notes = infer_column([write(value) for value in values + codes])
    np.testing.assert_array_equal(actual, values + [np.nan] * len(codes))
    assert f"Read {len(codes)} value" in notes[0]


@pytest.mark.parametrize(
    "values",
    [
        [249, 499, 999],
        [-999, -400, 700],
        [4.99, 19.99, 999.99],
        [3, 6, 999],
        [40, 250, -99.99],
        [1, 2, -9998],
    ],
)
def test_nines_that_may_be_values_are_kept(infer_column, values):
    actual, notes = infer_column(values)
    assert actual.tolist() == values
    assert ["Kept a run of nines" in note for note in notes] == ([True] if values == [3, 6, 999] else [])


def test_amount_of_money_is_never_a_sentinel(load_content):
    table = load_content(pd.DataFrame({"price": ["$4.99", "$19.99", "$7.50", "-$999.00"], "y": [0, 1] * 2}))
    assert table.X["price"].tolist() == [4.99, 19.99, 7.5, -999]
    X = table.reader.transform(pd.DataFrame({"price": ["$999.99", "$999.00", "-$9999"]}))
    assert X["price"].tolist() == [999.99, 999, -9999]
