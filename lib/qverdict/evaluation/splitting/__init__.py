"""Outer and inner folds that keep duplicates and groups together, and the future out of training."""
