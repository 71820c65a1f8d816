"""The fidelity kernel: exact, with simulated shots and noise, or measured on a back end."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from qverdict.arrays import Floats
from qverdict.checks import check_choice, check_integer, check_probability
from qverdict.circuits.overlap import OVERLAP_TESTS, compute_zero_probability, estimate_fidelity
from qverdict.circuits.wrapping import MapLike, as_feature_map
from qverdict.kernels.backends.base import Backend
from qverdict.kernels.base import QuantumKernel, Seed
from qverdict.kernels.exact import check_pair, compute_fidelity_gram
from qverdict.kernels.noise import depolarize, mitigate_depolarization, project_to_psd
from qverdict.kernels.shots import make_seeded_generator, sample_frequencies, sample_symmetric_frequencies

MAX_SHOTS = 10**15


class FidelityKernel(QuantumKernel):
    r"""The squared overlap :math:`|\langle \psi(x) | \psi(y) \rangle|^2` of two rows' states.

    It is exact unless ``shots``, ``noise`` or ``backend`` is set. Estimates are not clipped, which
    would bias them, so an entry can lie a little outside [0, 1].

    Parameters
    ----------
    feature_map : ZZMap, ReuploadingMap, QiskitMap or PennyLaneMap
        Or a bare ``QuantumCircuit``, a QNode, or a function from the number of columns to a circuit.
    shots : int, optional
        The number of runs of the circuit for each pair of rows.
    random_state : int, optional
        Seeds the simulated shots. A test row's samples do not depend on the other test rows.
    test : {"inversion", "swap"}
        The inversion (compute-uncompute) test on n qubits, or the swap test on 2n + 1 qubits.
    noise : float
        Simulated depolarising noise: the probability that a run gives random bits.
    mitigate : bool
        Whether to invert the depolarising noise, at the rate that the training matrix's diagonal implies.
    repair : bool
        Whether a measured training matrix is replaced by the nearest positive semi-definite one.
    backend : QiskitBackend or PennyLaneBackend, optional
        Runs the circuits in place of the built-in simulator.

    Examples
    --------
    >>> from qverdict import ZZMap
    >>> X = [[0.0], [np.pi / 4]]
    >>> FidelityKernel(ZZMap(reps=1))(X).round(2)
    array([[1. , 0.5],
           [0.5, 1. ]])
    >>> FidelityKernel(ZZMap(reps=1), shots=10**6, noise=0.2, random_state=0)(X).round(2)
    array([[0.9, 0.5],
           [0.5, 0.9]])
    """

    def __init__(
        self,
        feature_map: MapLike,
        shots: int | None = None,
        random_state: Seed = None,
        test: str = "inversion",
        noise: float = 0.0,
        mitigate: bool = False,
        repair: bool = True,
        backend: Backend | None = None,
    ) -> None:
        self.feature_map = feature_map
        self.shots = shots
        self.random_state = random_state
        self.test = test
        self.noise = noise
        self.mitigate = mitigate
        self.repair = repair
        self.backend = backend

    @property
    def exact(self) -> bool:
        """Whether the kernel is computed without shots, noise or a back end."""
        return self.shots is None and self.noise == 0 and self.backend is None

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return the kernel among the training rows ``X``, or between rows ``X`` and training rows ``Y``."""
        self._check_parameters()
        if self.exact:
            return compute_fidelity_gram(self.feature_map, X, Y)
        left, right = check_pair(X, Y)
        if right is not None and np.array_equal(left, right):  # scikit-learn's SVC fits with this call.
            right = None
        n_bits = 1 if self.test == "swap" else self.feature_map.circuit(left.shape[1]).n_qubits
        if self.backend is None or self.shots is None:
            frequencies, diagonal = self._simulate_pairs(left, right, n_bits)
        else:
            frequencies, diagonal = self.backend.measure_pairs(
                self.feature_map, left, right, self.test, self.shots, self.mitigate
            )
        if self.mitigate:
            frequencies = mitigate_depolarization(frequencies, diagonal, n_bits)
        gram = estimate_fidelity(frequencies, self.test)
        # Depolarising noise alone, mitigated or not, leaves the matrix positive semi-definite.
        return project_to_psd(gram) if self.repair and right is None and self.shots else gram

    def _simulate_pairs(self, X: Floats, Y: Floats | None, n_bits: int) -> tuple[Floats, Floats]:
        """Return the frequency of the all-zero outcome for each pair, and for the training diagonal."""
        train_rows = X if Y is None else Y
        frequencies = compute_zero_probability(compute_fidelity_gram(self.feature_map, X, Y), self.test)
        frequencies = depolarize(frequencies, self.noise, n_bits)
        diagonal = depolarize(np.ones(len(train_rows)), self.noise, n_bits)
        if self.shots is None:
            return frequencies, diagonal
        rng = make_seeded_generator(check_random_state(self.random_state).randint(2**31), train_rows)
        if Y is None:
            sample_symmetric_frequencies(frequencies, self.shots, rng)
            return frequencies, frequencies.diagonal()
        seed = rng.integers(2**63)
        for row, x in zip(frequencies, X, strict=True):
            row[:] = sample_frequencies(row, self.shots, make_seeded_generator(seed, x))
        return frequencies, sample_frequencies(diagonal, self.shots, rng)

    def _check_parameters(self) -> None:
        as_feature_map(self.feature_map)
        if self.shots is not None or self.backend is not None:
            check_integer("shots", self.shots, 1, MAX_SHOTS)
        check_choice("test", self.test, OVERLAP_TESTS)
        check_choice("mitigate", self.mitigate, (True, False))
        check_choice("repair", self.repair, (True, False))
        check_probability("noise", self.noise)
        if self.backend is not None and not isinstance(self.backend, Backend):
            raise ValueError(
                f"backend must be a QiskitBackend or a PennyLaneBackend, got {type(self.backend).__name__}"
            )
        if self.backend is not None and self.noise:
            raise ValueError(f"noise must be 0 with a back end, which has its own noise, got {self.noise!r}")
