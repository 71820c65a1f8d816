"""The interface of a kernel, and the base class of the fidelity kernel and the projected kernel."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from qverdict.arrays import Floats
from qverdict.circuits.gates import FeatureMap
from qverdict.circuits.wrapping import wrap_feature_map

type Seed = int | np.random.RandomState | None


class Kernel(Protocol):
    """A kernel function, quantum or classical."""

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return the kernel between the rows of ``X`` and of ``Y``, or among the rows of ``X``."""


class QuantumKernel(BaseEstimator, ABC):
    """A kernel on the states of a feature map."""

    feature_map: FeatureMap

    def __setattr__(self, name: str, value: object) -> None:
        # A bare circuit is wrapped on assignment, so that nested parameters, clones and saving see a map.
        super().__setattr__(name, wrap_feature_map(value) if name == "feature_map" else value)

    @property
    def exact(self) -> bool:
        """Whether the kernel is computed without shots, noise or a back end."""
        return True

    @abstractmethod
    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return the kernel between the rows of ``X`` and of ``Y``, or among the rows of ``X``."""

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Floats:
        """Implement qiskit-machine-learning's kernel interface, which allows one row or none."""
        left = np.atleast_2d(x_vec)
        right = left if y_vec is None else np.atleast_2d(y_vec)
        if not (len(left) and len(right)):  # PegasosQSVC starts without support vectors.
            return np.zeros((len(left), len(right)))
        return self(left, None if y_vec is None else right)
