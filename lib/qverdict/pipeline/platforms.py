"""The supported platforms. make runs this file with any Python 3, before anything is installed."""

import platform
import sys

SUPPORTED = "qverdict needs Python 3.14 on Linux, on macOS with Apple silicon, or in WSL on Windows"


def get_unsupported_reason() -> str:
    """Return why qverdict cannot work here, or an empty string if it can."""
    system = platform.system()
    if system == "Darwin" and platform.machine() != "arm64":
        return SUPPORTED + ". This Python is built for Intel processors, for which JAX has no Mac release"
    if system not in ("Linux", "Darwin"):
        return SUPPORTED + ". This system is " + system
    if tuple(sys.version_info[:2]) != (3, 14):
        return SUPPORTED + ". This Python is " + ".".join(map(str, sys.version_info[:2]))
    return ""


if __name__ == "__main__":
    sys.exit(get_unsupported_reason() or 0)
