"""Every source gives the same table."""

import pytest

from qverdict import load_table


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("credit-g", (1000, 20), {"good": 700, "bad": 300}),
        ("iris", (150, 4), {"setosa": 50, "versicolor": 50, "virginica": 50}),
        ("fraud", (20_492, 30), {0: 20_000, 1: 492}),
    ],
)
def test_bundled_table_has_its_shape_and_classes(name, shape, classes):
    table = load_table(name)
    assert (table.X.shape, table.y.value_counts().to_dict(), table.notes) == (shape, classes, [])


@pytest.mark.parametrize("name", ["credit-g", "fraud"])
def test_study_table_as_a_quoted_csv_equals_the_bundled_one(name, load_content):
    bundled = load_table(name)
    text = bundled.X.assign(**{bundled.y.name: bundled.y.astype(str)}).to_csv(index=False, quoting=2)
    assert load_content(text).checksum == bundled.checksum


def test_every_format_gives_one_table_and_one_checksum(
    loans_arff, loans, load_content, assert_loans, tmp_path
):
    loans.to_excel(tmp_path / "a.XLSX", index=False, engine="openpyxl")
    loans.set_axis([f"c{i}" for i in range(40)]).to_parquet(tmp_path / "a.parquet")
    tables = [
        load_table(tmp_path / "a.XLSX"),
        load_table(tmp_path / "a.parquet"),
        load_content(loans_arff, name="a.arff"),
    ]
    for table in tables:
        assert_loans(table)
    assert {table.checksum for table in tables} == {load_content(loans).checksum}
    assert load_content(loans.assign(age=loans["age"][::-1].to_numpy())).checksum != tables[0].checksum


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "not a workbook"),
        ("a.xls", "not a workbook"),
        ("a.parquet", "not a Parquet file"),
        ("a.arff", "not valid ARFF"),
        ("a.csv.gz", "could not be unpacked"),
    ],
)
def test_file_that_contradicts_its_suffix_is_refused(load_content, loans, name, message):
    with pytest.raises(ValueError, match=message):
        load_content(loans, name=name)
