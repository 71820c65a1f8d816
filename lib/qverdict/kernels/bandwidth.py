"""Choose the range and the scale of a circuit's inputs, without using the labels."""

import numpy as np
from sklearn.base import clone

from qverdict.arrays import Floats
from qverdict.circuits.gates import FeatureMap
from qverdict.kernels.base import Kernel
from qverdict.kernels.exact import compute_fidelity_gram, compute_statevectors
from qverdict.kernels.fidelity import FidelityKernel

type Bounds = tuple[float, float] | None
CANDIDATE_BOUNDS: tuple[Bounds, ...] = (None, (-1.0, 1.0), (0.0, 1.0), (1.0, 2.0))
"""The input ranges to try, in order. None leaves the inputs unbounded."""
PROBE_ROWS = 96
PROBE_SCALE = 1e-3
SHRINK_FACTOR = 0.8
MAX_SHRINK_STEPS = 10
MAX_WRAPPED_FRACTION = 0.05


def map_into_bounds(X: Floats, bounds: Bounds) -> Floats:
    """Map values into the open interval ``bounds`` with a tanh, which sends zero to its midpoint."""
    if bounds is None:
        return X
    low, high = bounds
    return (low + high) / 2 + (high - low) / 2 * np.tanh(X.clip(-8, 8))


def find_input_bounds(kernel: Kernel, n_features: int, is_measured: bool = False) -> Bounds:
    """Return the first input range on which the circuit is defined, and distinguishes x from -x.

    An arcsine needs (-1, 1). Amplitude encoding needs (0, 1), since x and -x give the same state. With
    ``is_measured``, the outcome distributions must differ too: real layers after a Z map ignore the sign.
    """
    feature_map = getattr(kernel, "feature_map", None)
    if feature_map is None:
        return None
    weights = feature_map.get_weights(n_features)
    feature_map.circuit(n_features)  # This raises every error that does not depend on the input range.
    rng = np.random.default_rng(0)
    extreme_rows = rng.normal(size=(32, n_features)) * np.geomspace(0.01, 100, 32)[:, None]
    row = rng.normal(size=n_features)
    for bounds in CANDIDATE_BOUNDS:
        try:
            feature_map.angles(map_into_bounds(extreme_rows, bounds), weights)
        except ValueError:
            continue
        pair = map_into_bounds(np.array([row, -row]), bounds)
        if is_measured:
            similarity = _compute_outcome_overlap(feature_map, pair)
        else:
            similarity = _compute_exact_gram(kernel, pair)[0, 1]
        if similarity < 1 - 1e-9:
            return bounds
    return None


def estimate_bandwidth(kernel: Kernel, X: Floats, bounds: Bounds = None) -> float:
    """Return the input multiplier at which two typical rows have a kernel value near 1/e.

    For small inputs any smooth kernel is a Gaussian, so -log k grows as the square of the multiplier, and
    one evaluation at a tiny multiplier gives the constant. The result is then reduced while the angles
    wrap around, which shows as pairs whose kernel value rises as they move apart.

    Examples
    --------
    >>> from qverdict import FidelityKernel, ZZMap
    >>> estimate_bandwidth(FidelityKernel(ZZMap(reps=1)), np.array([[-1.0], [1.0]]))  # k = cos(x - y)^2
    0.5
    """
    deviation = np.sqrt(X.var(axis=0).mean())
    if not deviation > 1e-12 * np.abs(X).max():
        return 1.0
    sample = np.random.default_rng(0).choice(len(X), min(len(X), PROBE_ROWS), replace=False)
    rows = X[sample] / deviation
    gram = _compute_exact_gram(kernel, map_into_bounds(rows * PROBE_SCALE, bounds))
    curvature = (1 - gram).sum() / (len(rows) * (len(rows) - 1)) / PROBE_SCALE**2
    scale = 1 / np.sqrt(max(curvature, 1.0))

    rows = rows[: PROBE_ROWS // 2]
    gram = _compute_exact_gram(kernel, map_into_bounds(rows * scale, bounds))
    for _ in range(MAX_SHRINK_STEPS):
        shrunk_gram = _compute_exact_gram(kernel, map_into_bounds(rows * scale * SHRINK_FACTOR, bounds))
        if np.mean(gram > shrunk_gram + 0.01) <= MAX_WRAPPED_FRACTION:
            break
        scale *= SHRINK_FACTOR
        gram = shrunk_gram
    # Three significant digits make the model independent of rounding errors.
    return float(f"{scale / deviation:.3g}")


def _compute_outcome_overlap(feature_map: FeatureMap, pair: Floats) -> float:
    """Return the overlap of two rows' outcome distributions, at random weights."""
    shape = np.asarray(feature_map.get_weights(pair.shape[1])).shape
    random_map = clone(feature_map).set_params(weights=np.random.default_rng(0).uniform(0.1, 1, shape))
    probabilities = np.abs(compute_statevectors(random_map, pair)) ** 2
    return float(probabilities.min(axis=0).sum())


def _compute_exact_gram(kernel: Kernel, X: Floats) -> Floats:
    """Evaluate the kernel without its shots, noise or back end."""
    return compute_fidelity_gram(kernel.feature_map, X) if isinstance(kernel, FidelityKernel) else kernel(X)
