"""Circuit diagrams, drawn by Qiskit from the same gates that the simulators run."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qverdict.circuits.to_qiskit import build_overlap, build_state, make_row_parameters
from qverdict.circuits.wrapping import MapLike, as_feature_map

SCALE = 0.8
COLUMNS = 6
STYLE = {"name": "bw", "fontsize": 13, "subfontsize": 12.5}
"""Together these keep a drawing as narrow as a phone's page, with no text under 10 points."""


def draw_circuit(
    feature_map: MapLike, n_features: int, test: str | None = None, ax: Axes | None = None
) -> Figure:
    """Draw the map for rows of ``n_features`` columns, or with ``test`` a whole fidelity test.

    The angles that a row sets are labelled a[0], a[1], ..., and those of the second row b[0], b[1], ...

    >>> from qverdict import ZZMap
    >>> len(draw_circuit(ZZMap(reps=1), 2, test="swap").axes)
    1
    """
    circuit = as_feature_map(feature_map).circuit(n_features)
    left, right = make_row_parameters(circuit)
    built = build_state(circuit, left) if test is None else build_overlap(circuit, left, right, test)
    figure = built.draw("mpl", style=dict(STYLE), scale=SCALE, fold=COLUMNS, cregbundle=False, ax=ax)
    return figure if ax is None else ax.get_figure(root=True)  # type: ignore[return-value]
