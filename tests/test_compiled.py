"""Numba's disk cache, on a temporary package that holds a copy of ``compiled.py``."""

import os
import shutil
import subprocess
import sys

import pytest

from qverdict import compiled

HEADER = "from qverdict.compiled import compiled\n"
CALLER = HEADER + "from qverdict.callee import get_value\n@compiled\ndef call():\n    return get_value()\n"
CALLEE = HEADER + "from qverdict.constants import VALUE\n@compiled\ndef get_value():\n    return VALUE\n"


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "qverdict"
    directory.mkdir()
    shutil.copy(compiled.__file__, directory)
    for name, source in {
        "__init__": "",
        "caller": CALLER,
        "callee": CALLEE,
        "constants": "VALUE = 1",
    }.items():
        (directory / f"{name}.py").write_text(source)
    return directory


def call_in_new_process(package):
    """Return the function's value, and how often it was loaded from the cache."""
    script = "from qverdict.caller import call; print(call(), sum(call.stats.cache_hits.values()))"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(package.parent / "home"))
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", script], env=environment, cwd=package.parent
    )
    return tuple(map(int, output.split()))


def test_a_change_to_an_indirect_import_or_a_damaged_cache_compiles_again(package):
    assert call_in_new_process(package) == (1, 0)
    (package / "constants.py").write_text("VALUE = 2")
    assert call_in_new_process(package) == (2, 0)
    for path in package.glob("__pycache__/*.nbi"):
        path.write_bytes(b"")
    assert call_in_new_process(package) == (2, 0)
    assert call_in_new_process(package) == (2, 1)


def test_code_runs_without_a_writable_cache_directory(package):
    # Root ignores permissions, so files take the names of the directories that Numba would create.
    (package / "__pycache__").touch()
    (package.parent / "home").touch()
    assert call_in_new_process(package) == (1, 0)
