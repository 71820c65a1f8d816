"""Tune and fit each candidate in each outer fold."""
