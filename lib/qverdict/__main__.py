"""``python -m qverdict`` is the ``qverdict`` command."""

import sys

from qverdict.pipeline.cli import main

if __name__ == "__main__":
    sys.exit(main())
