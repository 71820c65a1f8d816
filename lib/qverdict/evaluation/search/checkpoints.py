"""Name each checkpoint file by all that determines its results: the data, the parameters and the code."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from qverdict.circuits.importers.base import ImportedMap
from qverdict.circuits.wrapping import get_input_width
from qverdict.evaluation.candidates import Candidate
from qverdict.evaluation.search.fitting import FoldEvaluator
from qverdict.files import compute_code_digest
from qverdict.kernels.bandwidth import find_input_bounds, map_into_bounds
from qverdict.kernels.fidelity import FidelityKernel

PROBE_WIDTH = 4
PACKAGES = ("circuits", "simulation", "kernels", "photonic", "models", "data", "evaluation")
INSTALL_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def make_checkpoint_paths(
    tasks: Sequence[tuple[FoldEvaluator, Mapping[str, Candidate]]], checkpoint: str | Path
) -> list[Path]:
    """Create the directory ``checkpoint``, and return the path of each task's file in it."""
    directory = Path(checkpoint).expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    holdout = tasks[0][0].holdout
    shared_key = (
        _hash_table(tasks[0][0].table),
        holdout and (_hash_table(holdout.table), holdout.codes),
        compute_code_digest(*PACKAGES),
        version("scikit-learn"),
    )
    fingerprints: dict[str, Any] = {}
    paths = []
    for evaluator, candidates in tasks:
        for name in candidates.keys() - fingerprints.keys():
            fingerprints[name] = _Fingerprinter().describe(candidates[name])
        models = {name: fingerprints[name] for name in candidates}
        key = (
            shared_key,
            evaluator.fold,
            evaluator.view,
            evaluator.objective,
            evaluator.n_extensions,
            models,
        )
        paths.append(directory / f"{joblib.hash(key, 'sha1')}.zip")
    return paths


@dataclass
class _Fingerprinter:
    """Reduces a model to plain data that is the same in every process, and changes when its code does.

    An installed library's code is identified by its version. The user's own is identified by its bytecode,
    and by the values that it refers to.
    """

    visited: set[int] = field(default_factory=set)

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | Real | np.ndarray):
            return value
        if isinstance(value, Candidate):
            return type(value).__name__, self.describe(vars(value))
        if isinstance(value, Mapping):
            return [(self.describe(name), self.describe(item)) for name, item in value.items()]
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, ImportedMap):
            return _describe_imported_map(value)
        if isinstance(value, type | FunctionType | ModuleType):
            return self._describe_definition(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords))
        if hasattr(value, "get_params"):
            return self.describe(type(value)), self.describe(value.get_params(deep=False))
        try:
            return self.describe(type(value)), cloudpickle.dumps(value)
        except TypeError:  # A lock or an open file does not determine a model's scores.
            return type(value).__qualname__

    def _describe_definition(self, value: type | FunctionType | ModuleType) -> Any:
        module_name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        name = module_name, getattr(value, "__qualname__", "")
        if _is_installed(module_name):
            return name, str(getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", ""))
        if id(value) in self.visited:
            return name
        self.visited.add(id(value))
        if isinstance(value, FunctionType):
            names = _iterate_names(value.__code__)
            global_values = {key: value.__globals__[key] for key in names if key in value.__globals__}
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, value.__kwdefaults__, closure, global_values
            return name, self.describe(parts)
        members = {
            key: member
            for key, member in vars(value).items()
            if isinstance(member, FunctionType) or not key.startswith(("__", "_abc_"))
        }
        return name, self.describe(members), self.describe(getattr(value, "__bases__", ()))


def _is_installed(module_name: str) -> bool:
    """Return whether a module belongs to qverdict, to the standard library or to an installed package."""
    package = module_name.partition(".")[0]
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if package == "__main__":
        return False
    return package == "qverdict" or package in sys.stdlib_module_names or path.startswith(INSTALL_DIRECTORIES)


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _describe_imported_map(feature_map: ImportedMap) -> Any:
    """Identify a circuit by its gates and its angles, since it pickles differently in each process."""
    width = get_input_width(feature_map) or PROBE_WIDTH
    weights = clone(feature_map).set_params(random_state=0).get_weights(width)
    bounds = find_input_bounds(FidelityKernel(feature_map), width)
    rows = map_into_bounds(np.random.default_rng(0).normal(size=(3, width)), bounds)
    angles = feature_map.angles(rows, weights)
    circuit = repr((feature_map.circuit(width), feature_map.get_interface(width)))
    return circuit, angles, feature_map.weights, feature_map.random_state


def _hash_table(table: pd.DataFrame) -> Any:
    row_hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return hashlib.sha256(row_hashes.tobytes()).hexdigest(), str(list(table.dtypes.astype(str).items()))
