"""Numba's compiler, with the options that all inner loops share and a disk cache that cannot go stale."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

FAST_MATH_FLAGS = ("contract", "reassoc", "nsz")
"""Sums may be fused and vectorised. NaN and infinity keep their meaning."""
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": set(FAST_MATH_FLAGS)}
_SUBROUTINE_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "forceinline": True,  # A call would copy every array header of its tuple arguments.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_LIBRARY_IMPORT = re.compile(r"^from qverdict\.([\w.]+) import", re.MULTILINE)


class _DiskCache(FunctionCache):
    """Keys machine code by the source of its callees too, and treats any cache failure as a miss.

    Numba's own key covers only the function's file, although callees and constants are compiled in.
    """

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        source_path = Path(self._py_func.__code__.co_filename)
        return *super()._index_key(signature, codegen), _hash_with_imports(source_path)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # A truncated or outdated pickle can raise any exception.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # The disk is full, or the index is unreadable and cannot be replaced.
            super().save_overload(signature, result)


@cache
def _hash_with_imports(source_path: Path) -> str:
    """Return a digest of a source file and of the library modules that it imports, transitively."""
    sources: dict[Path, str] = {}
    pending = [source_path]
    while pending:
        path = pending.pop()
        if path not in sources and path.is_file():
            sources[path] = path.read_text(encoding="utf-8")
            for module in _LIBRARY_IMPORT.findall(sources[path]):
                pending.append(Path(__file__).parent / f"{module.replace('.', '/')}.py")
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function at its first call, and cache the machine code if any directory is writable."""
    dispatcher: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # Numba found no writable cache directory.
        dispatcher._cache = _DiskCache(function)
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only compiled code calls. It cannot allocate, and counts no references."""
    return numba.njit(function, **_OPTIONS, **_SUBROUTINE_OPTIONS)


@compiled
def _finish_numba_import() -> None:
    """Numba imports most of itself when it first loads a function, which must not race between threads."""


_finish_numba_import()
