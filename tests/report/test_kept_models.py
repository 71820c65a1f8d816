import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import qverdict as qv
from qverdict.report.kept_models import refit_and_save_models


@pytest.fixture(scope="module")
def credit():
    return qv.load_table("credit-g")


def keep_models(table, directory, **options):
    sides = {"quantum": GaussianNB(), "classical": {"Bayes": GaussianNB(), "linear": LogisticRegression()}}
    result = qv.compare(table.X, table.y, **sides, effort="quick", n_jobs=1, **options)
    refit_and_save_models(table, result, directory)
    return result, qv.load(directory / "recommended.skops")


def test_recommended_model_is_kept_with_the_threshold_for_cost(credit, tmp_path):
    result, model = keep_models(credit, tmp_path, metric="accuracy", costs={"bad": 3, "good": 1})
    assert list(model.members) == [result.recommendation.model]
    assert model.threshold_ == pytest.approx(1 / (1 + 3), abs=0.06)  # The Bayes-optimal threshold.
    assert qv.load(tmp_path / "classical.skops").threshold_ == pytest.approx(0.5, abs=0.1)


def test_dummy_baseline_is_kept_if_it_is_cheapest(credit, tmp_path):
    result, model = keep_models(credit, tmp_path, costs={"bad": 1000, "good": 1})
    assert result.recommendation.model == "constant"
    assert np.all(model.predict(credit.X) == "bad")
