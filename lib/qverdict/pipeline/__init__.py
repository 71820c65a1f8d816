"""Run notebooks: the command line, the run cache, sweeps and the book. No module names a chapter."""
