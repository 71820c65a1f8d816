import numpy as np
import pytest
from scipy import stats

from qverdict.evaluation.statistics import (
    Estimate,
    adjust_p_values,
    compute_corrected_t,
    decide_answer,
    decide_verdict,
    estimate_row_factor,
    pool_estimates,
)

VALUES = [0.01, 0.03, -0.02, 0.00, 0.04, 0.02]


def test_without_overlap_it_is_students_t_test():
    estimate, reference = compute_corrected_t(VALUES, test_to_train=0), stats.ttest_1samp(VALUES, 0)
    assert estimate.p_value == pytest.approx(reference.pvalue)
    assert estimate.interval(0.9) == pytest.approx(tuple(reference.confidence_interval(0.9)))


def test_overlap_widens_the_error_by_nadeau_and_bengios_factor():
    assert compute_corrected_t(VALUES, 0.25).error == pytest.approx(stats.sem(VALUES) * np.sqrt(1 + 6 * 0.25))


@pytest.mark.parametrize(("value", "p", "verdict"), [(0.0, 1, "equivalent"), (0.25, 0, "quantum better")])
def test_no_spread(value, p, verdict):
    estimate = compute_corrected_t([value] * 4, 0.25)
    assert (estimate.p_value, estimate.interval(), decide_verdict(estimate, 0.02)) == (
        p,
        (value, value),
        verdict,
    )


@pytest.mark.parametrize("values", [[0.1], [0.1, np.nan]])
def test_too_few_finite_values(values):
    with pytest.raises(ValueError, match="two or more finite"):
        compute_corrected_t(values, 0.25)


def test_holm_steps_down_and_never_falls():
    assert adjust_p_values([0.04, 0.005, 0.011, 0.01, 0.7]) == pytest.approx([0.08, 0.025, 0.04, 0.04, 0.7])
    assert adjust_p_values([0.6, 0.9]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("mean", "error", "verdict"),
    [  # With 9 degrees of freedom, t is 1.833 at 90% and 2.262 at 95%.
        (0.0, 0.0109, "equivalent"),
        (0.0, 0.0110, "inconclusive"),
        (0.01, 0.001, "equivalent"),
        (0.0227, 0.01, "quantum better"),
        (0.0226, 0.01, "inconclusive"),
        (-0.0227, 0.01, "classical better"),
        (-0.0226, 0.01, "inconclusive"),
    ],
)
def test_the_rule_at_its_borders(mean, error, verdict):
    assert decide_verdict(Estimate(mean, error, 9), margin=0.02) == verdict


@pytest.mark.parametrize(
    ("mean", "expected"),
    [(0.0227, "yes"), (0.0226, "cannot tell"), (0.0017, "cannot tell"), (0.0016, "no"), (-0.5, "no")],
)
def test_the_answer_is_one_sided(mean, expected):
    assert decide_answer(Estimate(mean, 0.01, 9), margin=0.02) == expected


@pytest.mark.parametrize(
    ("low", "expected"), [(0.0005, "cannot tell"), (0.019, "cannot tell"), (0.021, "yes")]
)
def test_a_quick_yes_needs_the_whole_interval_above_the_margin(low, expected):
    gain = Estimate(low + stats.t.ppf(0.975, 99) * 0.02, 0.02, 99)
    assert (decide_answer(gain, 0.02), decide_answer(gain, 0.02, is_quick=True)) == ("yes", expected)


@pytest.mark.parametrize("freedom", [2, 4, 999])
@pytest.mark.parametrize("mean", [0.005, 0.01, 0.03])
def test_the_rows_needed_decide_four_times_in_five(mean, freedom):
    rng = np.random.default_rng(0)
    gain = Estimate(mean, 0.02, freedom)
    error = gain.error / np.sqrt(estimate_row_factor(gain, 0.02))
    means = rng.normal(rng.normal(mean, gain.error, 2000), error)
    errors = error * np.sqrt(rng.chisquare(freedom, 2000) / freedom)
    answers = [decide_answer(Estimate(*pair, freedom), 0.02) for pair in zip(means, errors, strict=True)]
    assert 1 - answers.count("cannot tell") / 2000 == pytest.approx(0.8, abs=0.03)


def test_pooling_is_students_t_over_the_tables_unless_their_own_errors_are_larger():
    reference = stats.ttest_1samp(VALUES, 0).confidence_interval()
    assert pool_estimates([Estimate(value, 0.001, 99) for value in VALUES]).interval() == pytest.approx(
        tuple(reference)
    )
    assert pool_estimates([Estimate(value, 0.6, 99) for value in VALUES]).error == pytest.approx(
        0.6 / np.sqrt(6)
    )
