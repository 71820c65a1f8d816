"""Fuse a list of gates into stages, which are all that the simulator runs.

A stage is a beam splitter, and then on each mode a rotation, a squeezer or a displacement, and a Kerr gate.
A slot that no gate fills has the value zero, which is the identity. Any list therefore fits into enough
stages, and the default layer's twelve gates fit into two.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qverdict.arrays import Floats, Mask
from qverdict.photonic.layer import BeamSplitter, Displacement, Gate, Kerr, Layer, Rotation, Squeezer

# The indices of a stage's parameters. They equal those of the same gates in the encoding, whose first four
# parameters prepare the squeezed vacua.
PARAMETER_COUNT = 14
BEAM_SPLITTER_INDICES = (4, 5)
ROTATION_INDICES = (6, 7)
MAGNITUDE_INDICES = (8, 10)
PHASE_INDICES = (9, 11)
KERR_INDICES = (12, 13)
_SLOTS = {BeamSplitter: 0, Rotation: 1, Squeezer: 2, Displacement: 2, Kerr: 3}


class FusedLayer(NamedTuple):
    """A layer as stages."""

    parameter_map: Floats
    """The linear map from the layer's weights to the stages' parameters: [weight, stage, parameter]."""
    is_squeezer: Mask
    """Whether a mode is squeezed rather than displaced, indexed [stage, mode]."""


@lru_cache(maxsize=32)
def fuse_gates(gates: Layer, with_phases: bool = True) -> FusedLayer:
    """Return the stages that are equivalent to ``gates``.

    >>> fuse_gates((Squeezer(0), Displacement(1), Displacement(0))).is_squeezer.tolist()
    [[True, False], [False, False]]
    """
    stages = _assign_stages(gates)
    stage_count = max(stages) + 1
    is_squeezer = np.zeros((stage_count, 2), dtype=bool)
    parameter_map = []
    for gate, stage in zip(gates, stages, strict=True):
        if isinstance(gate, Squeezer):
            is_squeezer[stage, gate.mode] = True
        for kind, (index, factor) in zip(gate.weights, _locate_weights(gate), strict=True):
            if with_phases or kind != "phase":
                coefficients = np.zeros((stage_count, PARAMETER_COUNT))
                coefficients[stage, index] = factor
                parameter_map.append(coefficients)
    return FusedLayer(np.array(parameter_map), is_squeezer)


def _assign_stages(gates: Layer) -> list[int]:
    """Put each gate in the first stage where its slot comes after every earlier gate on its modes."""
    last_positions = {0: (0, -1), 1: (0, -1)}  # For each mode, the stage and the slot of its latest gate.
    stages = []
    for gate in gates:
        slot = _SLOTS[type(gate)]
        stage, last_slot = max(last_positions[mode] for mode in gate.modes)
        if slot <= last_slot:
            stage += 1
        last_positions |= dict.fromkeys(gate.modes, (stage, slot))
        stages.append(stage)
    return stages


def _locate_weights(gate: Gate) -> list[tuple[int, float]]:
    """Return, for each of a gate's weights, its index among a stage's parameters and its factor there."""
    if isinstance(gate, BeamSplitter):
        sign = 1 if gate.first == 0 else -1  # Swapping the modes negates both angles.
        return [(index, sign) for index in BEAM_SPLITTER_INDICES]
    if isinstance(gate, Rotation):
        return [(ROTATION_INDICES[gate.mode], 1)]
    if isinstance(gate, Kerr):
        return [(KERR_INDICES[gate.mode], 1)]
    phase_factor = 0.5 if isinstance(gate, Squeezer) else 1  # A squeezer is rotated by half its phase.
    return [(MAGNITUDE_INDICES[gate.mode], 1), (PHASE_INDICES[gate.mode], phase_factor)]
