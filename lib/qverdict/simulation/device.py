"""Overlaps of whole states on a GPU, in padded tiles of one shape, so that one compilation serves."""

import math
from functools import reduce
from typing import Any

import jax
import numpy as np

from qverdict.arrays import Array, Floats
from qverdict.simulation.tiling import KernelEngine

MAX_TILE = 2048


class DeviceEngine:
    """An engine whose rows are still prepared on the CPU: that work is linear, and the rest quadratic."""

    has_states = False

    def __init__(self, engine: KernelEngine, max_bytes: int) -> None:
        self.engine = engine
        self.bytes_per_row = engine.bytes_per_row
        self.pair_cost = engine.pair_cost
        self.row_cost = engine.row_cost
        max_rows = max(1, max_bytes // (4 * self.bytes_per_row))
        self.tile = min(MAX_TILE, 2 ** math.floor(math.log2(max_rows)))

    def prepare(self, X: Floats) -> tuple[int, list[Any]]:
        """Return the number of rows, and their states on the device, split and padded to whole tiles."""
        tiles = []
        for start in range(0, len(X), self.tile):
            blocks = self.engine.prepare(X[start : start + self.tile])
            padding = (0, 0), (0, self.tile - blocks[0].shape[1]), (0, 0)
            with jax.enable_x64(True):
                tiles.append(jax.device_put([np.pad(block, padding) for block in blocks]))
        return len(X), tiles

    def overlap(self, x: tuple[int, list[Any]], y: tuple[int, list[Any]]) -> Floats:
        """Return the fidelity between two prepared sets of rows."""
        with jax.enable_x64(True):
            values = np.block([[np.asarray(_compute_fidelities(a, b)) for b in y[1]] for a in x[1]])
        return np.array(values[: x[0], : y[0]])


@jax.jit
def _compute_fidelities(x: list[Array], y: list[Array]) -> Array:
    overlaps = (
        jax.lax.complex(a[0], -a[1]) @ jax.lax.complex(b[0], b[1]).T for a, b in zip(x, y, strict=True)
    )
    return reduce(jax.numpy.multiply, (each.real**2 + each.imag**2 for each in overlaps))
