"""The photonic gates, and the default layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from qverdict.checks import check_integer

MAX_GATES = 200


@dataclass(frozen=True)
class BeamSplitter:
    """``exp(t (e^(i f) a b† - e^(-i f) a† b))``, with ``a`` in the first mode. Its weights are t and f."""

    first: int = 0
    second: int = 1
    weights: ClassVar[tuple[str, ...]] = ("angle", "angle")

    def __post_init__(self) -> None:
        for mode in self.modes:
            check_integer("a gate's mode", mode, 0, 1)
        if self.first == self.second:
            raise ValueError(f"a beam splitter needs two different modes, got mode {self.first} twice")

    @property
    def modes(self) -> tuple[int, ...]:
        """The modes that the gate acts on."""
        return self.first, self.second


@dataclass(frozen=True)
class OneModeGate:
    """A gate on mode 0 or on mode 1."""

    mode: int
    weights: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        check_integer("a gate's mode", self.mode, 0, 1)

    @property
    def modes(self) -> tuple[int, ...]:
        """The modes that the gate acts on."""
        return (self.mode,)


class Rotation(OneModeGate):
    """``exp(i f n)``. Its weight is f."""

    weights = ("angle",)


class Squeezer(OneModeGate):
    """``exp(r (e^(-i f) a^2 - e^(i f) a†^2) / 2)``. Its weights are r and the phase f."""

    weights = ("squeezing", "phase")


class Displacement(OneModeGate):
    """``exp(r (e^(i f) a† - e^(-i f) a))``. Its weights are r and the phase f."""

    weights = ("displacement", "phase")


class Kerr(OneModeGate):
    """``exp(i k n^2)``. Its weight is k."""

    weights = ("kerr",)


Gate = BeamSplitter | Rotation | Squeezer | Displacement | Kerr
type Layer = tuple[Gate, ...]

_INTERFEROMETER = (BeamSplitter(0, 1), Rotation(0), Rotation(1))
ENCODING: Layer = (
    Squeezer(0),
    Squeezer(1),
    *_INTERFEROMETER,
    Displacement(0),
    Displacement(1),
    Kerr(0),
    Kerr(1),
)
"""The gates that encode a row, starting from the vacuum."""
LAYER: Layer = (*_INTERFEROMETER, *ENCODING)
"""The trained layer of Killoran et al."""


def check_layer(layer: Sequence[Gate] | None) -> Layer:
    """Return a user's gates as a tuple, or the default layer for None."""
    if layer is None:
        return LAYER
    if not isinstance(layer, Sequence) or not 1 <= len(layer) <= MAX_GATES:
        raise ValueError(f"layer must be a list of 1 to {MAX_GATES} gates, got {layer!r}")
    for gate in layer:
        if not isinstance(gate, Gate):
            raise ValueError(f"layer must hold gates with their modes, such as Kerr(0), got {gate!r}")
    return tuple(layer)


def list_weight_kinds(gates: Layer, with_phases: bool = True) -> list[str]:
    """Return the kind of each weight of ``gates``. Without ``with_phases``, the phases are left out.

    >>> list_weight_kinds((Squeezer(0), Kerr(1))), len(list_weight_kinds(LAYER, with_phases=False))
    (['squeezing', 'phase', 'kerr'], 14)
    """
    return [kind for gate in gates for kind in gate.weights if with_phases or kind != "phase"]
