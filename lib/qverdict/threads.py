"""The thread pools of the numerical libraries."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_is_limited: ContextVar[bool] = ContextVar("is_limited", default=False)


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit every thread pool to one thread within the block."""
    token = _is_limited.set(True)
    try:
        with _get_controller(len(sys.modules)).limit(limits=1):
            yield
    finally:
        _is_limited.reset(token)


def get_thread_limit() -> int:
    """Return the thread limit of BLAS, which also applies to the library's own thread pools."""
    if _is_limited.get():
        return 1
    # Qiskit Aer bundles its own BLAS, which always reports one thread.
    pools = _get_controller(len(sys.modules)).select(user_api="blas").lib_controllers
    counts = [pool.num_threads for pool in pools if "qiskit_aer" not in pool.filepath]
    # Apple's Accelerate cannot be queried. It reads this variable, which joblib sets for its workers.
    return max(counts) if counts else int(os.environ.get("VECLIB_MAXIMUM_THREADS") or cpu_count())


@lru_cache(maxsize=1)
def _get_controller(module_count: int) -> ThreadpoolController:
    """Return the controller. Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
