"""The levels of a categorical column."""

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["AABB"] * 20 + ["AaBb"], ["AABB", "AaBb"]),
        (["Co", "CO", "Ni"] * 3, ["CO", "Co", "Ni"]),
        (["NY"] * 20 + ["ny", "CA"], ["CA", "NY"]),
        (["M", "m", "F", "f"] * 3 + ["M", "F"], ["F", "M"]),
        (["Rent", "RENT", "Rent.", "Rent", "Own"], ["Own", "Rent"]),
        (["EU", "NA", "APAC"], ["APAC", "EU", "NA"]),
        (["male", "NA", "female"], ["female", "male"]),
        (["YES", "NA", "NO"], ["NO", "YES"]),
    ],
)
def test_case_and_na_are_kept_where_they_carry_meaning(infer_column, cells, levels):
    assert infer_column(cells)[0].cat.categories.tolist() == levels


def test_categorical_option_keeps_the_exact_spelling(load_content):
    frame = pd.DataFrame({"c": ["Rent", "rent", " Rent", "NA"], "y": [0, 1] * 2})
    assert load_content(frame, categorical=["c"]).X["c"].tolist() == ["Rent", "rent", "Rent", "NA"]


def test_every_level_is_kept(load_content):
    table = load_content(pd.DataFrame({"town": [f"t{i % 100}" for i in range(400)], "y": [0, 1] * 200}), "y")
    assert (table.X["town"].nunique(), table.notes) == (100, [])
