"""The two-mode Fock simulator and the network built on it."""

from qverdict.photonic.circuit import output_state
from qverdict.photonic.layer import ENCODING, LAYER, BeamSplitter, Displacement, Kerr, Rotation, Squeezer
from qverdict.photonic.wigner import wigner

__all__ = [
    "ENCODING",
    "LAYER",
    "BeamSplitter",
    "Displacement",
    "Kerr",
    "Rotation",
    "Squeezer",
    "output_state",
    "wigner",
]
