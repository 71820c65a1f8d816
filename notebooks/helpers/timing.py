"""Time a call, and check that two implementations agree. The benchmarks in tests/ use this too."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_CALLS = 3
MAX_CALLS = 100
SLOW_SECONDS = 2.0


class Timing[Result](NamedTuple):
    """A call's result, the seconds of the first call, and the seconds of the fastest later call."""

    result: Result
    first: float
    later: float


def time_once[Result](call: Callable[[], Result]) -> Timing[Result]:
    """Time a call that is too slow to repeat."""
    started = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - started
    return Timing(result, seconds, seconds)


def time_repeatedly[Result](call: Callable[[], Result], seconds: float = 0.3) -> Timing[Result]:
    """Time a first call, then later calls for ``seconds``, and at least three unless they are slow.

    >>> time_repeatedly(lambda: 1 + 1, seconds=0.001).result
    2
    """
    first = time_once(call)
    durations: list[float] = []
    while len(durations) < MAX_CALLS:
        durations.append(time_once(call).first)
        time_limit = seconds if len(durations) >= MIN_CALLS else SLOW_SECONDS
        if sum(durations) >= time_limit:
            break
    return first._replace(later=min(durations))


def check_agreement(actual: ArrayLike, expected: ArrayLike, tolerance: float = 1e-9) -> float:
    """Return the largest absolute difference between two results. Raise if it exceeds ``tolerance``."""
    largest = float(np.abs(np.subtract(actual, expected)).max())
    if not largest <= tolerance:
        raise RuntimeError(f"the two results differ by {largest:.2g}, more than the tolerance {tolerance:g}")
    return largest


def compare_times(seconds: float, peer_seconds: float, error: float) -> dict[str, float]:
    """Return the columns that every table of benchmark results has."""
    return {
        "qverdict (s)": seconds,
        "peer (s)": peer_seconds,
        "ratio": peer_seconds / seconds,
        "largest difference": error,
    }


def measure_flops() -> float:
    """Return the float64 operations per second of a large matrix product."""
    size = 1500
    left, right = np.random.default_rng(0).random((2, size, size))
    return 2 * size**3 / time_repeatedly(lambda: left @ right).later
