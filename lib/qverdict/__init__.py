"""Does a quantum classifier beat a classical one on this table?

The public names load on first use, so that importing the package costs nothing.
"""

import os

import lazy_loader

from qverdict import importlog

importlog.start_logging()
# JAX would reserve most of a GPU's memory for the first process, and workers start on every core.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
