"""The training procedures that ``recipe=`` names: the tuned one, and the two published ones."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats
from qverdict.photonic.network import ENCODING_KINDS, Network


class TrainingProcedure(NamedTuple):
    """The scaling, initialisation, loss and schedule of a network. The defaults are the tuned procedure."""

    trains_phases: bool = True
    """If False, the phases of the layers' squeezers and displacements are fixed at zero."""
    scales_inputs: bool = True
    """Whether the columns are standardised, and then transformed by arcsinh."""
    initializer: str = "coherent"
    """See :func:`draw_initial_weights`."""
    uses_squared_error: bool = False
    """Whether the loss is the published squared error, in place of the log loss."""
    limits: Mapping[str, float] = {}
    """The largest absolute value of each kind of gate weight that is clipped."""
    max_class_ratio: float = 8
    """A rare class is oversampled until the largest class is at most this many times its size."""
    ridge: float = 0.2
    """The L2 penalty on the dense matrices is this value times the number of columns per row."""
    uses_cosine_schedule: bool = True


_PUBLISHED = TrainingProcedure(
    scales_inputs=False,
    uses_squared_error=True,
    max_class_ratio=np.inf,
    ridge=0.0,
    uses_cosine_schedule=False,
)
PROCEDURES = {
    "tuned": TrainingProcedure(),
    "notebook": _PUBLISHED._replace(initializer="glorot", trains_phases=False),
    "paper": _PUBLISHED._replace(initializer="normal", limits={"squeezing": 5, "displacement": 5, "kerr": 1}),
}


def draw_initial_weights(network: Network, initializer: str, rng: np.random.RandomState) -> Floats:
    """Return flat initial weights.

    "glorot" is Keras's default, also for the photonic layers. "normal" is N(0, 1), except for a standard
    deviation of 0.1 in the layers' squeezing, displacement and Kerr weights. "coherent" starts every row
    near one weak coherent state, which fits within the cutoff and overlaps every class's photon pattern.
    """
    draw_array = rng.standard_normal if initializer == "normal" else partial(_draw_glorot, rng=rng)
    weights = np.concatenate([draw_array(shape).ravel() for shape in network.shapes])
    if initializer == "glorot" or network.readout == "linear":
        return weights
    views = network.unpack_weights(weights)
    (layers,) = views.head
    is_angle = np.isin(network.layer_kinds, ("angle", "phase"))
    deviations = np.where(is_angle, 1.0, 0.1 if initializer == "normal" else 0.05)
    layers[:] = rng.normal(scale=deviations, size=layers.shape)
    if initializer == "coherent":
        encoding_matrix, encoding_biases = views.dense[-1]
        encoding_matrix *= 0.1
        encoding_biases[np.equal(ENCODING_KINDS, "displacement")] = 0.5
    return weights


def _draw_glorot(shape: tuple[int, ...], rng: np.random.RandomState) -> Floats:
    is_matrix = len(shape) == 2
    return rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) if is_matrix else np.zeros(shape)
