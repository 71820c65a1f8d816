"""Metrics, ensembles and standard errors, computed from the stored scores."""
