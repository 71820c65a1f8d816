"""Saved comparisons and surveys, in every released format."""
