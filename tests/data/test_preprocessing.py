import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from qverdict import load_table
from qverdict.data.preprocessing import make_encoder


def test_encoder_equals_scikit_learn_imputers_and_one_hot_encoder():
    X = load_table("credit-g").X
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    text = list(X.select_dtypes("category"))
    oracle = make_column_transformer(
        (SimpleImputer(strategy="median"), list(X.select_dtypes("number"))),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first")), text),
        sparse_threshold=0,
    )
    plain = X.astype(dict.fromkeys(text, object))
    expected = oracle.fit(plain[:800]).transform(plain[800:])
    assert expected.shape == (200, 48)
    actual = make_encoder().fit(X[:800]).transform(X[800:])
    np.testing.assert_array_equal(actual, np.hstack([expected, X[800:].isna()]))


def test_levels_come_from_the_training_rows_alone():
    X = pd.DataFrame({"k": pd.Categorical(list("aabbcz"))})
    encoder = make_encoder().fit(X[:5])
    assert encoder.get_feature_names_out().tolist() == ["k=b", "k=c"]
    assert encoder.transform(X[4:]).tolist() == [[0, 1], [0, 0]]


def test_unseen_level_counts_as_the_most_frequent():
    encoder = make_encoder().fit(pd.DataFrame({"k": list("abbc")}))
    assert encoder.transform(pd.DataFrame({"k": list("abz")})).tolist() == [[0, 0], [1, 0], [1, 0]]


CODES = pd.DataFrame({"k": np.random.default_rng(0).integers(40, size=400).astype(str)})
LABELS = np.random.default_rng(1).integers(2, size=400)


def test_target_encoding_equals_that_of_scikit_learn():
    new = pd.DataFrame({"k": ["3", "17", "never seen"]})
    expected = TargetEncoder(smooth=3.0).fit(CODES, LABELS).transform(new)
    np.testing.assert_allclose(make_encoder().fit(CODES, LABELS).transform(new), expected)


def test_all_levels_adds_an_indicator_for_each_level():
    matrix = make_encoder(all_levels=True).fit(CODES, LABELS).transform(CODES)
    np.testing.assert_array_equal(matrix[:, :-1], pd.get_dummies(CODES))
    np.testing.assert_array_equal(make_encoder().fit_transform(CODES), pd.get_dummies(CODES))


def test_target_encoding_of_a_training_row_excludes_its_own_label():
    names = pd.DataFrame({"k": np.arange(400).astype(str)})  # A row's own encoding would be its label.
    assert np.ptp(make_encoder().fit_transform(names, LABELS)) < 0.01
    assert np.ptp(make_encoder().fit(names, LABELS).transform(names)) > 0.2


def test_dates_count_as_days():
    X = pd.DataFrame({"day": pd.to_datetime(["1970-01-02", None, "1970-01-06"])})
    assert make_encoder().fit_transform(X).ravel().tolist() == [1, 3, 5]


def test_input_is_not_changed():
    X = np.array([[1.0, np.nan], [2.0, np.nan], [np.nan, np.nan]])
    assert make_encoder().fit_transform(X).tolist() == [[1, 0], [2, 0], [1.5, 0]]
    assert np.isnan(X).sum() == 4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"b": [1], "a": [2]}), r"'b', 'a'"),
        (np.ones((1, 3)), "3 columns, but the model was fitted on 2"),
        (pd.DataFrame({"a": ["x"], "b": [2]}), "'a' holds text"),
        (pd.DataFrame({"a": [1], "b": [np.inf]}), "'b' holds infinity"),
    ],
)
def test_other_columns_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        make_encoder().fit(pd.DataFrame({"a": [1, 2], "b": [3, 4]})).transform(X)
