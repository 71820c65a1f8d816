"""Compare a feature map with the states that another simulator gives."""

import numpy as np

from qverdict.kernels.exact import compute_fidelity_gram, compute_statevectors


def assert_states_and_gram_match(feature_map, X, expected_states):
    """The states may differ by a global phase in each row."""
    actual_states = compute_statevectors(feature_map, X)
    phases = np.vecdot(actual_states, expected_states)[:, None]
    np.testing.assert_allclose(actual_states * phases, expected_states, rtol=0, atol=1e-10)
    expected_gram = abs(expected_states.conj() @ expected_states.T) ** 2
    np.testing.assert_allclose(compute_fidelity_gram(feature_map, X), expected_gram, rtol=0, atol=1e-10)
