"""The bundled tables, against the sizes that their sources publish."""

from pathlib import Path

import pytest

from qverdict import load_table
from qverdict.data.bundled import BUNDLED, DATA_DIRECTORY, SUITE

# The features, how many of them are categories, and the rows of each class.
PUBLISHED = {
    "breast-cancer": (30, 0, [357, 212]),
    "breast-recurrence": (9, 8, [201, 85]),
    "contraceptive": (9, 4, [629, 511, 333]),
    "credit-g": (20, 13, [700, 300]),
    "dermatology": (34, 0, [111, 71, 60, 48, 48, 20]),
    "ecoli": (7, 0, [143, 77, 52, 35, 20]),
    "glass": (9, 0, [76, 70, 29, 17, 13, 9]),
    "haberman": (3, 0, [225, 81]),
    "heart": (13, 3, [160, 137]),
    "hepatitis": (19, 0, [123, 32]),
    "ionosphere": (34, 0, [225, 126]),
    "iris": (4, 0, [50, 50, 50]),
    "mammographic": (4, 2, [427, 403]),
    "maternal-health": (6, 0, [406, 336, 272]),
    "penguins": (7, 2, [152, 124, 68]),
    "red-wine": (11, 0, [855, 744]),
    "sonar": (60, 0, [111, 97]),
    "spectf": (44, 0, [212, 55]),
    "thyroid": (5, 0, [150, 35, 30]),
    "vehicle": (18, 0, [218, 217, 212, 199]),
    "vote": (16, 16, [267, 168]),
    "wine": (13, 0, [71, 59, 48]),
}
CONSTANT = {"ecoli": ["chg"], "ionosphere": ["a02"]}
MISSING_COUNTS = {"breast-recurrence": 9, "hepatitis": 167, "penguins": 19, "vote": 392}


@pytest.mark.parametrize("name", SUITE)
def test_table_of_the_suite_has_its_published_size(name):
    n_features, n_categorical, classes = PUBLISHED[name]
    table, constant = load_table(name), CONSTANT.get(name, [])
    assert table.X.shape == (sum(classes), n_features - len(constant))
    assert table.y.value_counts().tolist() == classes
    assert (table.X.dtypes == "category").sum() == n_categorical
    assert table.X.isna().sum().sum() == MISSING_COUNTS.get(name, 0)
    assert [note for note in table.notes if not note.startswith("Found")] == [
        f"Dropped '{column}': it holds one value only." for column in constant
    ]


def test_every_file_is_named_and_credited():
    credits = (Path(__file__).parents[2] / "book/manual/data-credits.md").read_text(encoding="utf-8")
    assert list(SUITE) == list(PUBLISHED)
    assert {path.stem for path in DATA_DIRECTORY.glob("*.parquet")} <= set(BUNDLED)
    assert [name for name in BUNDLED if f"\n| `{name}` |" not in credits] == []
