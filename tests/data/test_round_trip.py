"""A random typed table, written in any supported spelling, reads back equal or is refused."""

import csv
import io
import warnings
from datetime import datetime, timedelta
from random import Random

import numpy as np
import openpyxl
import pandas as pd

from qverdict import load_table
from qverdict.data.rows import read_rows

TABLE_COUNT = 120
DATE_FORMATS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%m/%d/%y",
    "%d-%b-%y",
]
DATE_FORMATS += ["%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S"]
LEVEL_SETS = [
    ["Rent", "Own", "With parents"],
    ["AA", "Aa", "aa"],
    ["EU", "NA", "APAC"],
    ["Average", "Total", "Poor"],
    ["A11", "A12", "A14"],
    ["0-10", "10-20", "20+"],
    ["München", "São Paulo", "東京"],
    ['6" pipe', "a, b; c", "it's"],
    ["None", "Mild", "-"],
]
LABEL_SETS = [[0, 1], [-1, 1], [1, 2, 3], ["yes", "no"], ["True", "False"], ["007", "010"], ["+", "-"]]


def draw_numbers(rng, row_count, mark):
    """Return numbers, and their spellings under the decimal ``mark``."""
    decimals = rng.choice([0, 0, 1, 2, 3, 4])
    scale = rng.choice([1, 30, 1_000, 50_000, 5e6]) + 5
    low = rng.choice([0, 0, -scale])
    values = [round(rng.uniform(low, scale), decimals) + 0.0 for _ in range(row_count)]
    separator = rng.choice(["", "", " ", "'", ",", "."]).replace(mark, "")
    template = rng.choice(["{}", "{}", "{}", "€{}", "{} €", "{} kg", "{}%"])
    texts = [f"{value:_.{decimals}f}".replace(".", mark).replace("_", separator) for value in values]
    if decimals and rng.random() < 0.5:  # A spreadsheet's general format omits trailing zeros.
        texts = [text.rstrip("0").removesuffix(mark) for text in texts]
    return [value / 100 if "%" in template else value for value in values], list(map(template.format, texts))


def draw_dates(rng, row_count, mark):
    first = datetime(rng.randint(1970, 2020), 1, 1)
    span = rng.choice([10, 400, 2_000])
    values = [first + timedelta(days=rng.randint(0, span)) for _ in range(row_count)]
    date_format = rng.choice(DATE_FORMATS)
    return values, [value.strftime(date_format) for value in values]


def draw_levels(rng, row_count, mark):
    values = (rng.choice(LEVEL_SETS) * row_count)[:row_count]
    rng.shuffle(values)
    return values, [rng.choice(["{}", "{}", "{} ", " {}"]).format(value) for value in values]


def draw_table(rng, delimiter):
    """Return the values by column, with the label last, and the rows of text that spell them."""
    row_count = rng.choice([15, 30, 60])
    mark = rng.choice(".,")
    missing_marker = rng.choice(["", "", "?", "N/A", "NULL", "#N/A"])
    values, texts = {}, {}
    for name in ["size", "weight", "opened", "kind"][: rng.randint(1, 4)]:
        draw_column = rng.choice([draw_numbers, draw_numbers, draw_dates, draw_levels])
        values[name], texts[name] = draw_column(rng, row_count, mark)
        for index in rng.sample(range(row_count), rng.choice([0, 0, 2])):
            values[name][index], texts[name][index] = None, missing_marker
    if (mark == ",") != (delimiter == ";"):
        # Unless a value shows the unusual mark, these bytes may be the usual spelling of another table.
        values["share"] = [rng.randint(10, 99) / 100 for _ in range(row_count)]
        texts["share"] = [str(value).replace(".", mark) for value in values["share"]]
    values["outcome"] = (rng.choice(LABEL_SETS) * row_count)[:row_count]
    texts["outcome"] = list(map(str, values["outcome"]))
    return values, [list(texts), *map(list, zip(*texts.values(), strict=True))]


def write_table(rng, values, rows, delimiter, directory):
    """Write the table as text, a workbook or Parquet, with or without a title, a blank row and a header."""
    kind = rng.choice(["csv"] * 8 + ["xlsx", "parquet"])
    path = directory / f"table.{kind}"
    if kind == "parquet":
        pd.DataFrame(values).sample(frac=1, random_state=0).sort_index().to_parquet(path)
        return path
    if kind == "xlsx":
        rows = [list(values), *map(list, zip(*values.values(), strict=True))]
    rows = rows[rng.random() < 0.2 :]
    if rng.random() < 0.3:
        rows.insert(rng.randrange(1, len(rows)), [])
    if rng.random() < 0.3:
        rows = [["Export of the loans"], [], *rows]
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
        return path
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    line_end = rng.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end).writerows(rows)
    path.write_text(text.getvalue(), rng.choice(["utf-8", "utf-8-sig"]), newline="")
    return path


def assert_features_equal(X, values, seed):
    expected = pd.DataFrame(values).iloc[:, :-1]
    assert X.shape == expected.shape, seed
    for (_, actual), (_, column) in zip(X.items(), expected.items(), strict=True):
        if column.dtype.kind == "f":
            np.testing.assert_allclose(actual.to_numpy(dtype=float), column, rtol=1e-14, err_msg=str(seed))
        else:
            assert actual.isna().tolist() == column.isna().tolist(), seed
            assert actual.dropna().tolist() == column.dropna().tolist(), seed


def check_round_trip(seed, directory):
    """Return whether the table was read. Fail if it was read as anything but itself."""
    rng = Random(seed)
    delimiter = rng.choice(",,;;\t|")
    values, rows = draw_table(rng, delimiter)
    path = write_table(rng, values, rows, delimiter, directory)
    try:
        table = load_table(path)
    except ValueError as error:
        assert str(error).startswith("column '"), (seed, error)
        return False
    assert_features_equal(table.X, values, seed)
    assert table.y.tolist() == values["outcome"], seed
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Skipped rows are reported.
        new_rows = pd.concat(read_rows(path, table.reader))
    assert_features_equal(table.reader.transform(new_rows), values, seed)
    return True


def test_random_table_reads_back_equal_or_is_refused(tmp_path):
    read_count = sum(check_round_trip(seed, tmp_path) for seed in range(TABLE_COUNT))
    assert read_count > 0.8 * TABLE_COUNT
