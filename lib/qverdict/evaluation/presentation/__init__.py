"""A comparison as text, tables and figures."""
