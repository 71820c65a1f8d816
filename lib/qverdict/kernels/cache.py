"""Cache Gram matrices on disk, under a key that covers everything that determines their values."""

from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
from numpy.typing import ArrayLike

from qverdict.arrays import Floats
from qverdict.files import compute_code_digest, write_atomically
from qverdict.kernels.base import QuantumKernel
from qverdict.kernels.exact import check_pair


def cached_gram(
    kernel: QuantumKernel, X: ArrayLike, Y: ArrayLike | None = None, *, folder: str | Path
) -> Floats:
    """Return ``kernel(X, Y)``, from the cache directory ``folder`` if it is there.

    A damaged file is recomputed and replaced. If the directory cannot be written, nothing is cached.
    A kernel with shots, noise or a back end is always evaluated.
    """
    if not kernel.exact:
        return kernel(X, Y)
    path = Path(folder) / f"{compute_gram_key(kernel, X, Y)}.npz"
    # Unlike joblib.Memory's pickles, the archive has a checksum. A mismatch raises one of many exceptions.
    with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
        return archive[path.stem]
    gram = kernel(X, Y)
    with suppress(OSError), write_atomically(path) as output:
        np.savez(output, allow_pickle=False, **{path.stem: gram})
    return gram


def compute_gram_key(kernel: QuantumKernel, X: ArrayLike, Y: ArrayLike | None = None) -> str:
    """Hash the kernel's parameters, its gates, every row's angles, and the simulator's source code.

    >>> from qverdict import FidelityKernel, ZZMap
    >>> kernel = FidelityKernel(ZZMap())
    >>> compute_gram_key(kernel, [[0.1, 0.2]]) == compute_gram_key(kernel, [[0.1, 0.3]])
    False
    """
    tables = [rows for rows in check_pair(X, Y) if rows is not None]
    n_features = tables[0].shape[1]
    params = kernel.get_params(deep=False)
    feature_map = params.pop("feature_map")
    weights = feature_map.get_weights(n_features)
    angles = [np.ascontiguousarray(feature_map.angles(rows, weights)) for rows in tables]
    code = compute_code_digest("circuits", "simulation", "kernels")
    description = repr((type(kernel), params, feature_map.circuit(n_features), np.__version__, code))
    return str(joblib.hash((description, angles), hash_name="sha1"))
