"""Results on a page, for the notebooks that share them. A view fits nothing."""
