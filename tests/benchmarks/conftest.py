import pytest

from qverdict.report.locations import get_build_directory


@pytest.fixture
def publish():
    """Print a table of figures, and keep it as build/bench/NAME.csv."""

    def write(name, frame):
        directory = get_build_directory() / "bench"
        directory.mkdir(parents=True, exist_ok=True)
        frame.to_csv(directory / f"{name}.csv", index=False)
        print(f"\n{name}\n{frame.to_string(index=False, float_format='{:.3g}'.format)}")

    return write
