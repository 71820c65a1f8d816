"""Read a user's feature map from a file."""

import runpy
from pathlib import Path
from typing import Any

from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.wrapping import as_feature_map, get_input_width, wrap_feature_map


def load_map(path: str | Path) -> FeatureMap:
    """Return the feature map in a file. A map with a fixed number of features is validated.

    A ``.qpy`` file holds one parameterised Qiskit circuit. A ``.py`` file is run, like any script,
    and must define ``feature_map`` as something that :func:`as_feature_map` takes.
    """
    path = Path(path).expanduser()
    readers = {".qpy": _read_qpy, ".py": _read_script}
    if path.suffix.lower() not in readers:
        raise ValueError(f"a feature map's file must end in .qpy or .py, got {path.name!r}")
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    try:
        content = readers[path.suffix.lower()](path)
    except Exception as error:  # A script can raise anything, and so can a damaged QPY file.
        raise ValueError(f"{path.name!r} could not be read: {type(error).__name__}: {error}") from error
    feature_map = wrap_feature_map(content)
    if not isinstance(feature_map, FeatureMap):
        raise ValueError(
            f"{path.name!r} must define feature_map as a QuantumCircuit, a QNode, one of qverdict's maps, or "
            f"a function from the number of columns to one of these, got {type(content).__name__}"
        )
    try:
        width = get_input_width(feature_map)
    except ValueError as error:
        if path.suffix.lower() != ".qpy":
            raise
        raise ValueError(
            f"{error}. To do so, give a .py file in place of {path.name!r}, which holds:\n"
            "  import qiskit.qpy, qverdict\n"
            f"  with open({str(path)!r}, 'rb') as file: circuit = qiskit.qpy.load(file)[0]\n"
            "  feature_map = qverdict.QiskitMap(circuit, features=..., random_state=0)"
        ) from error
    return as_feature_map(feature_map, width)


def _read_qpy(path: Path) -> Any:
    from qiskit import qpy

    with path.open("rb") as file:
        circuits = qpy.load(file)
    if len(circuits) != 1:
        raise ValueError(f"it must hold one circuit, not {len(circuits)}")
    return circuits[0]


def _read_script(path: Path) -> Any:
    return runpy.run_path(str(path)).get("feature_map")
