"""File formats and other sources of a table."""
