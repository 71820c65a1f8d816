"""The target column."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "1.0", "2"], [1, 1, 2]),
        (["+", "-", "-"], ["+", "-", "-"]),
        (["True", "False", "True"], ["True", "False", "True"]),
        (["TRUE", "FALSE", "TRUE"], ["TRUE", "FALSE", "TRUE"]),
        (["007", "010", "7"], ["007", "010", "7"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["-1", "+1", "1,0"], [-1, 1, 1]),
        (["0.5", "1.5", "0.5"], ["0.5", "1.5", "0.5"]),
        (["是", "否", "是"], ["是", "否", "是"]),
    ],
)
def test_labels_keep_their_type_and_spelling(load_content, cells, labels):
    assert load_content(pd.DataFrame({"x": np.arange(6) / 2, "y": cells * 2})).y.tolist() == labels * 2


def test_na_is_a_class_among_codes_and_missing_among_words(load_content):
    def read_labels(labels, **options):
        return load_content(
            pd.DataFrame({"x": np.arange(len(labels)) / 2, "y": labels}), **options
        ).y.tolist()

    assert read_labels(["NA", "EU", "APAC"] * 10) == ["NA", "EU", "APAC"] * 10
    assert read_labels(["NA", "yes", "no"] * 10) == ["yes", "no"] * 10
    assert read_labels(["NA", "0", "1"] * 10) == [0, 1] * 10
    assert read_labels(["NA"] + ["good", "bad"] * 10) == ["good", "bad"] * 10
    for labels in (["NA", "Europe", "Asia"] * 10, ["NA"] + ["EU", "APAC"] * 10):
        with pytest.raises(
            ValueError, match="may be a class or a missing label: name the target as categorical"
        ):
            read_labels(labels)
        assert read_labels(labels, categorical=["y"]) == labels


def test_more_than_30_classes_are_refused(load_content):
    frame = pd.DataFrame({"x": np.arange(62) / 4})
    assert load_content(frame.assign(y=np.arange(62) % 30)).y.nunique() == 30
    with pytest.raises(ValueError, match="more than 30 classes, with 31 different values: merge the rare"):
        load_content(frame.assign(y=np.arange(62) % 31))
