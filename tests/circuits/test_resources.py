import pytest

from qverdict import ZZMap
from qverdict.circuits.resources import Resources, count_resources


@pytest.mark.parametrize("n_qubits", [1, 2, 5])
def test_linear_map_needs_routing_only_in_the_swap_test(n_qubits):
    inversion, swap = (count_resources(ZZMap(reps=2), n_qubits, test) for test in ("inversion", "swap"))
    preparation = 2 * 2 * 2 * (n_qubits - 1)  # Two rows, two repetitions, and two CZ gates to a pair.
    assert inversion[:3] == (n_qubits, n_qubits, preparation)
    assert swap[:2] == (2 * n_qubits + 1, 1)
    assert swap.two_qubit_gates >= preparation + 5 * n_qubits
    assert swap.depth > inversion.depth


def test_the_error_rate_compounds_over_gates_and_readouts():
    assert Resources(3, 1, 2, 9).error_rate(0.1, 0.5) == pytest.approx(1 - 0.9 * 0.9 * 0.5)


def test_state_preparation_has_half_the_gates_of_the_inversion_test():
    assert count_resources(ZZMap(reps=2), 5, test=None)[:3] == (5, 5, 2 * 2 * 4)
