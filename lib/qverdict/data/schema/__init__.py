"""Infer one rule for each column, and apply it to the training table and to new rows alike."""
