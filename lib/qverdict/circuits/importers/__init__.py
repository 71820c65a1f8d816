"""Translation of Qiskit and PennyLane circuits into gate lists and angle expressions."""
