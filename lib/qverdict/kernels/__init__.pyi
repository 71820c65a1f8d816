from .backends.pennylane import PennyLaneBackend as PennyLaneBackend
from .backends.qiskit import QiskitBackend as QiskitBackend
from .training import AlignmentTraining as AlignmentTraining
