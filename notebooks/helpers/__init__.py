"""Code that only the notebooks use. ``qverdict.report.run.start`` makes this package importable."""
