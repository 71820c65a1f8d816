"""Identifiers, columns that leak the label, and repeated subjects."""

import numpy as np
import pandas as pd
import pytest

from qverdict import load_table

SUBJECTS = np.repeat(np.arange(30), 12)
VISITS = np.tile(np.arange(12), 30)


def make_measurements(template, subjects=SUBJECTS, is_clustered=True):
    rng = np.random.default_rng(0)
    clusters = subjects if is_clustered else np.arange(len(subjects))
    signals = rng.normal(size=(360, 4))[clusters] + 0.4 * rng.normal(size=(len(subjects), 4))
    names = [template.format(subject=s, visit=v) for s, v in zip(subjects, VISITS, strict=False)]
    frame = pd.DataFrame(signals).add_prefix("signal_").assign(record_id=names, status=clusters % 2)
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "template",
    [
        "visit_P{subject:02}_{visit}",
        "{visit}-{subject}",
        "S{subject}V{visit}",
        "scans/{subject}/{visit}.png",
        "patient {subject}",
        "{subject}",
    ],
)
@pytest.mark.parametrize("options", [{}, {"drop": ["record_id"]}])
def test_subject_code_becomes_the_groups(load_content, template, options):
    frame = make_measurements(template)
    table = load_content(frame, "status", **options)
    assert pd.factorize(table.groups)[0].tolist() == pd.factorize(SUBJECTS[frame.index])[0].tolist()
    assert "'record_id' puts similar rows in 30 groups" in table.notes[-1]


def test_code_of_independent_rows_is_no_group(load_content):
    frame = make_measurements("batch{subject}_{visit}", is_clustered=False)
    assert load_content(frame.assign(status=np.arange(360) % 2), "status").groups is None


def test_class_name_in_the_identifier_is_no_group(load_content):
    frame = make_measurements("", is_clustered=False)
    frame["record_id"] = [f"{['cat', 'dog'][label]}_{index}" for index, label in frame["status"].items()]
    assert load_content(frame, "status").groups is None


def test_too_few_subjects_are_reported(load_content):
    table = load_content(make_measurements("P{subject}_{visit}", SUBJECTS[:72]), "status")
    assert table.groups is None
    assert "6 groups, too few of one class" in table.notes[-1]


def test_group_option_overrides_the_subject_code(load_content):
    assert (
        load_content(make_measurements("P{subject}_{visit}"), "status", group="record_id").groups.nunique()
        == 360
    )


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(40) + 1, "numbers the rows"),
        ("", np.arange(40) * 77 % 1009, "identifies the rows"),
        ("CustomerId", np.arange(40) * 77 % 1009, "identifies the rows"),
        ("shop_id", np.arange(40) // 2, "name it as the group"),
        ("name", [f"Person {chr(65 + i % 26)}{i}" for i in range(40)], "a text of its own"),
        ("country", ["FR"] * 40, "one value only"),
        ("remarks", [""] * 40, "is empty"),
    ],
)
def test_columns_that_are_no_features_are_dropped_with_a_note(
    loans, load_content, assert_loans, name, values, reason
):
    table = load_content(loans.assign(**{name: values}), "default")
    assert_loans(table)
    assert len(table.notes) == 1
    assert reason in table.notes[0]


def test_columns_that_only_look_like_identifiers_are_kept(loans, load_content):
    frame = loans.assign(paid=np.arange(40) * 77 % 1009, region_id=np.arange(40) % 4, ticked=["x", ""] * 20)
    table = load_content(frame, "default")
    assert table.X.dtypes[["paid", "region_id"]].tolist() == [np.int64, np.int64]
    assert table.X["ticked"].tolist() == [1, 0] * 20
    assert load_content(frame, "default", categorical=["region_id"]).X["region_id"].dtype == "category"


@pytest.mark.parametrize(("suffix", "name"), [("parquet", None), ("parquet", "position"), ("csv", None)])
def test_pandas_index_is_no_feature(loans, tmp_path, suffix, name):
    frame = pd.concat([part.reset_index(drop=True) for _, part in loans.groupby("default")]).rename_axis(name)
    getattr(frame, f"to_{suffix}")(tmp_path / f"loans.{suffix}")
    table = load_table(tmp_path / f"loans.{suffix}", "default")
    assert list(table.X) == ["age", "income", "city"]
    assert "it is the index of the rows" in table.notes[0]


@pytest.mark.parametrize(
    ("identifier", "copy", "options"),
    [
        (7000 + np.arange(40) * 7, 7000 + np.arange(40) * 7, {}),
        (7000 + np.arange(40) * 7, np.arange(40) * 7, {}),
        ([f"s{i // 2}" for i in range(40)], [f"s{i // 2}" for i in range(40)], {}),
        (np.arange(40) % 5, np.arange(40) % 5, {"group": "SUB_ID"}),
    ],
)
def test_copy_of_an_identifier_is_dropped(loans, load_content, assert_loans, identifier, copy, options):
    table = load_content(loans.assign(subject=copy, SUB_ID=identifier), "default", **options)
    assert_loans(table)
    assert "Dropped 'subject': it is a copy of the identifier 'SUB_ID'." in table.notes
    assert table.reader.identifiers == ["subject", "SUB_ID"]


def test_columns_that_leak_the_label_are_found(load_content):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.1
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=600),
            "useful": y + rng.normal(size=600),
            "town": [f"t{i}" for i in rng.integers(200, size=600)],
            "fee": np.where(y, 5, rng.choice([0, 10], 600)) + rng.normal(size=600) / 2,
            "status": np.where(y, "closed", rng.choice(["open", "new"], 600)),
            "recovered": np.where(y, rng.normal(size=600), np.nan),
            "y": y,
        }
    )
    assert set(load_content(frame).leaks) == {"fee", "status", "recovered"}
    assert load_table("credit-g").leaks == {}
