import numpy as np
import pytest
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import cross_val_score

import qverdict as qv
from qverdict.evaluation.selection import CLASSICAL, QUANTUM


@pytest.mark.parametrize("name", [QUANTUM, CLASSICAL, "LDA"])
def test_refitted_champion_gives_the_true_probabilities_of_new_rows_and_survives_saving(
    name, loans, judged, tmp_path
):
    X, y, _ = loans(400)
    new, labels, probabilities = loans(3000, seed=1)
    champion = judged.refit(name, X, y)
    assert champion.classes_.tolist() == ["bad", "good"]
    errors = champion.predict_proba(new)[:, 0] - probabilities
    assert abs(errors.mean()) < 0.04
    assert np.abs(errors).mean() < np.abs(probabilities - probabilities.mean()).mean() / 2
    recalls = (champion.predict(new) == labels).groupby(labels).mean()
    assert recalls.mean() == pytest.approx(judged.estimate(name, "balanced_accuracy").mean, abs=0.05)

    qv.save(champion, tmp_path / "model.skops")
    reopened = qv.load(tmp_path / "model.skops")
    np.testing.assert_array_equal(reopened.predict_proba(new), champion.predict_proba(new))
    np.testing.assert_allclose(reopened.predict_proba(new[7:8]), champion.predict_proba(new)[7:8], atol=1e-9)


def test_multiclass_champion_predicts_the_most_probable_class(cheap):
    iris = qv.load_table("iris")
    champion = qv.compare(iris.X, iris.y, effort="quick", **cheap).refit(CLASSICAL, iris.X, iris.y)
    probabilities = champion.predict_proba(iris.X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (champion.predict(iris.X) == champion.classes_[probabilities.argmax(axis=1)]).all()
    assert champion.score(iris.X, iris.y) > 0.93


@pytest.mark.parametrize("name", [CLASSICAL, "LDA", "kernel"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_threshold_is_the_probability_at_which_predictions_change(name, positive, loans, judged):
    X, y, _ = loans(400)
    champion = judged.rejudge(positive=positive, costs={"bad": 4, "good": 1}).refit(name, X, y)
    probabilities = champion.predict_proba(X)[:, champion.positive]
    is_flagged = champion.predict(X) == positive
    assert probabilities[~is_flagged].max() <= champion.threshold_ < probabilities[is_flagged].min()


def test_champion_works_with_sklearn_inspection(loans, judged):
    X, y, _ = loans(400)
    champion = judged.refit(CLASSICAL, X, y)
    importances = permutation_importance(champion, X, y, scoring="roc_auc", n_repeats=2, random_state=0)
    assert X.columns[importances.importances_mean.argmax()] == "debt"
    probability_of_good = partial_dependence(champion, X, ["debt"], grid_resolution=4).average[0]
    assert (np.diff(probability_of_good) < 0).all()


def test_champion_cannot_be_cross_validated_on_its_training_rows(loans, judged):
    X, y, _ = loans(100)
    with pytest.raises(TypeError, match=r"call Comparison\.refit"):
        cross_val_score(judged.refit("LDA", X, y), X, y, error_score="raise")


def test_refitting_needs_the_same_classes(loans, judged):
    X, y, _ = loans(100)
    with pytest.raises(ValueError, match="must have the classes"):
        judged.refit(CLASSICAL, X, y.str.upper())


def test_holdout_rows_are_scored_and_play_no_part_in_the_answer(loans, cheap, judged):
    X, y, _ = loans(400)
    new, labels, probabilities = loans(3000, seed=1)
    result = qv.compare(X, y, holdout=(new, labels), **cheap)
    assert result.summary() == judged.summary()
    best = (probabilities[labels == "bad"][:, None] > probabilities[labels == "good"]).mean()
    assert best - 0.02 < result.holdout_score(CLASSICAL) < best + 0.002
    with pytest.raises(ValueError, match="without holdout"):
        judged.holdout_score(CLASSICAL)
