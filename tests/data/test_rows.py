"""Unlabelled files, in chunks."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from qverdict import load_table
from qverdict.data import rows
from qverdict.data.io import limits
from qverdict.data.rows import read_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["one chunk", "many chunks"], autouse=True)
def chunk_size(request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(rows, "MIN_BATCH_ROWS", 1)
        monkeypatch.setattr(rows, "BATCH_CELLS", 250)


@pytest.fixture
def read_text_rows(tmp_path):
    """Write text to a file, and return all its chunks as one frame."""

    def read_text_rows(text, reader, name="new.csv", file_encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(file_encoding))
        return pd.concat(read_rows(tmp_path / name, reader, **options))

    return read_text_rows


@pytest.fixture
def assert_rows(typed_rows, reader):
    def check(actual, row_count=60):
        cells, expected = typed_rows
        assert actual["customer_id"].tolist() == cells["customer_id"][:row_count].tolist()
        assert_frame_equal(reader.transform(actual).reset_index(drop=True), expected[:row_count])

    return check


@pytest.mark.parametrize("row_count", [1, 60])
@pytest.mark.parametrize(
    "write",
    [
        lambda cells: cells.to_csv(index=False),
        lambda cells: cells.drop(columns="default").iloc[:, ::-1].assign(note="a\nb").to_csv(),
        lambda cells: cells.rename(columns=str.upper).to_csv(index=False, sep=";", lineterminator="\r\n"),
        lambda cells: cells.to_csv(index=False, sep="\t", lineterminator="\r"),
        lambda cells: cells.to_csv(index=False, sep=" ", quoting=1),
        lambda cells: cells.to_csv(index=False, quotechar="'"),
        lambda cells: "\ufeffNew loans, by rate\nOf May\n\nRows: some\n" + cells.to_csv(index=False, sep="|"),
        lambda cells: cells.to_csv(index=False).replace("\n", "\n\n"),
    ],
)
def test_delimited_text_is_read(typed_rows, reader, read_text_rows, assert_rows, write, row_count):
    assert_rows(read_text_rows(write(typed_rows[0][:row_count]), reader), row_count)


@pytest.mark.parametrize("form", ["typed", "expected"])
@pytest.mark.parametrize("name", ["new.xlsx", "new.parquet", "new.csv.gz", "new.zip"])
def test_workbook_parquet_and_archive_are_read(typed_rows, reader, assert_rows, tmp_path, name, form):
    cells, expected = typed_rows
    frame = (cells if form == "typed" else expected.assign(customer_id=cells["customer_id"])).iloc[:, ::-1]
    if name == "new.xlsx":
        with pd.ExcelWriter(tmp_path / name) as book:
            pd.DataFrame({"home": ["words"] * 900}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
    elif name == "new.parquet":
        frame.assign(tags=[["a"]] * 60).set_index("customer_id").to_parquet(tmp_path / name)
    else:
        frame.to_csv(tmp_path / name, index=False)
    assert_rows(pd.concat(read_rows(tmp_path / name, reader)))


def test_arff_is_read(typed_rows, reader, read_text_rows, assert_rows):
    cells = typed_rows[0]
    kinds = {"customer_id": "numeric", "score": "numeric", "opened": "date dd/MM/yy", "home": "{Own,Rent}"}
    head = "".join(f"@attribute {name} {kinds.get(name, 'string')}\n" for name in cells)
    body = cells.to_csv(index=False, header=False, quoting=1)
    assert_rows(read_text_rows(f"@relation r\n{head}@data\n{body}", reader, name="new.arff"))


def test_repeated_header_is_skipped_and_reported(typed_rows, reader, read_text_rows, assert_rows):
    with pytest.warns(UserWarning, match="Skipped 1 repeat of the header"):
        assert_rows(
            read_text_rows(
                typed_rows[0][:1].to_csv(index=False) + typed_rows[0][1:].to_csv(index=False), reader
            )
        )


def test_row_of_units_is_skipped_but_a_first_row_with_words_is_not(loans, load_content, read_text_rows):
    reader = load_content(loans).reader
    with pytest.warns(UserWarning, match="Skipped row 2, which holds words such as units"):
        assert read_text_rows("age,income,city\nyears,EUR,\n30,1.5,Paris\n", reader).index.tolist() == [3]
    assert read_text_rows(
        "age,income,city\nrefused,refused,Paris\n30,1.5,Paris\n", reader
    ).index.tolist() == [2, 3]


def test_long_identifiers_beside_nulls_keep_every_digit(typed_rows, reader, tmp_path):
    typed_rows[0][:2].assign(customer_id=pd.array([2**62 + 1, None])).to_parquet(tmp_path / "new.parquet")
    assert next(read_rows(tmp_path / "new.parquet", reader))["customer_id"].tolist() == [str(2**62 + 1), ""]


def test_skipped_and_padded_rows_are_reported(typed_rows, reader, read_text_rows):
    lines = typed_rows[0][:3].to_csv(index=False).splitlines()
    with pytest.warns(
        UserWarning, match="Skipped 1 row in which every cell is empty. Padded 2 short rows"
    ) as caught:
        actual = read_text_rows(
            "\n".join([*lines[:2], ",,,", *lines[2:], "Total,3", "Source: the bank"]), reader
        )
    assert "Skipped 2 rows of totals or remarks, from row 6 on." in str(caught[0].message)
    assert actual["customer_id"].to_dict() == {2: "007", 4: "014", 5: "021"}


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.parquet"])
def test_totals_are_skipped_even_across_chunks(loans, load_content, tmp_path, monkeypatch, name):
    reader = load_content(loans).reader
    monkeypatch.setattr(rows, "MIN_BATCH_ROWS", 41)
    monkeypatch.setattr(rows, "BATCH_CELLS", 1)
    frame = loans.iloc[:, :3].set_axis([f"branch {index}" for index in range(40)]).rename_axis("comment")
    totals = frame[["age", "income"]].agg(["sum", "mean"]).rename_axis("comment")
    path = tmp_path / name
    write = {".csv": pd.DataFrame.to_csv, ".xlsx": pd.DataFrame.to_excel, ".parquet": pd.DataFrame.to_parquet}
    write[path.suffix](pd.concat([frame, totals]), path)
    with pytest.warns(UserWarning, match="Skipped 2 rows of totals or remarks"):
        X = reader.transform(pd.concat(read_rows(path, reader)))
    assert_frame_equal(X.reset_index(drop=True), loans.iloc[:, :3])


@pytest.mark.parametrize("last_row", ["Mean,30,1.5,Paris", ",30,,", ",,,Paris"])
def test_last_row_that_may_be_data_is_kept_and_reported(loans, load_content, read_text_rows, last_row):
    reader = load_content(loans).reader
    with pytest.warns(UserWarning, match="Kept 1 row that may hold totals or remarks, from row 3 on"):
        assert len(read_text_rows(f"name,age,income,city\nAda,30,1.5,Paris\n{last_row}\n", reader)) == 2


def test_empty_line_of_a_single_column_is_reported(loans, load_content, read_text_rows):
    reader = load_content(loans[["age", "default"]]).reader
    with pytest.warns(UserWarning, match="Skipped 1 row"):
        assert read_text_rows("Loans by age\nage\n30\n\n40\n", reader)["age"].to_dict() == {3: "30", 5: "40"}


def test_second_sheet_of_rows_is_reported(typed_rows, reader, tmp_path):
    with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
        typed_rows[0].to_excel(book, sheet_name="May")
        typed_rows[0][:5].to_excel(book, sheet_name="June")
    with pytest.warns(UserWarning, match="Read the sheet 'May', and not 'June'"):
        list(read_rows(tmp_path / "new.xlsx", reader))


@pytest.mark.parametrize("label", [0, 1, 3])
@pytest.mark.parametrize("has_label", [True, False])
def test_rows_without_a_header_are_read_by_position(loans, load_content, read_text_rows, label, has_label):
    features, names = loans.iloc[:, :3], ["age", "income", "city"]
    names.insert(label, "default")
    table = load_content(loans[names].to_csv(index=False, header=False), f"column {label + 1}")
    for text in (
        (loans[names] if has_label else features).to_csv(index=False, header=False),
        table.X.to_csv(),
    ):
        X = table.reader.transform(read_text_rows(text, table.reader))
        assert X.to_numpy().tolist() == features.to_numpy().tolist()
    with pytest.raises(ValueError, match="need its 4 fields in the same order, or 3 without the label"):
        read_text_rows("30,1.5\n", table.reader)


def test_row_names_without_a_heading_are_an_identifier(loans, load_content, read_text_rows):
    text = loans.to_csv(index_label=False)
    reader = load_content(text).reader
    actual = read_text_rows(text, reader)
    assert actual.iloc[:, 0].tolist() == [str(i) for i in range(40)]
    assert_frame_equal(reader.transform(actual).reset_index(drop=True), loans.iloc[:, :3])


def test_new_rows_are_utf_8_unless_their_own_encoding_is_given(loans, read_text_rows, tmp_path):
    loans.to_csv(tmp_path / "old.csv", encoding="cp1252", index=False)
    reader, text = load_table(tmp_path / "old.csv", encoding="cp1252").reader, loans.to_csv()
    assert read_text_rows(text, reader)["city"].tolist() == loans["city"].tolist()
    assert (
        read_text_rows(text, reader, file_encoding="cp1252", encoding="cp1252")["city"].tolist()
        == loans["city"].tolist()
    )
    with pytest.raises(ValueError, match="is not UTF-8 text"):
        read_text_rows(text, reader, file_encoding="cp1252")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda cells: cells.drop(columns="rate").to_csv(), "lack the column 'rate'"),
        (lambda cells: cells.to_csv(header=False), "lack the columns 'vip', "),
        (lambda cells: cells[:0].to_csv(), "has no rows of data"),
        (lambda cells: "\n\n", "has no rows of data"),
        (lambda cells: "", "is empty"),
        (lambda cells: cells[:1].to_csv(index=False).replace('"', ""), "row 2 has more than the table's 11"),
        (
            lambda cells: cells.to_csv(index=False) + '1,"open\n' + "2,,,,,,,,,,\n" * 3,
            "row 62 opens a quote",
        ),
    ],
)
def test_invalid_file_is_refused(typed_rows, reader, read_text_rows, write, message):
    with pytest.raises(ValueError, match=message):
        read_text_rows(write(typed_rows[0]), reader)


@pytest.mark.parametrize("chunk_size", ["own"], indirect=True)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_memory_is_flat_and_the_limits_of_a_table_do_not_apply(load_content, tmp_path, monkeypatch, suffix):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80_000, 2)), columns=["a", "b"])
    reader = load_content(frame[:20].assign(y=[0, 1] * 10)).reader
    monkeypatch.setattr(rows, "BATCH_CELLS", 5_000)
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000)
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000)
    peaks = []
    for row_count in (10_000, 80_000):
        path = tmp_path / f"{row_count}.{suffix}"
        if suffix == "csv":
            frame[:row_count].to_csv(path, index=False)
        else:
            frame[:row_count].to_parquet(path, row_group_size=5_000)
        tracemalloc.start()
        arrow = [(len(chunk), pa.total_allocated_bytes()) for chunk in read_rows(path, reader)]
        peaks.append(tracemalloc.get_traced_memory()[1] + max(held for _, held in arrow))
        tracemalloc.stop()
        assert sum(length for length, _ in arrow) == row_count
    assert peaks[1] < 1.5 * peaks[0]
