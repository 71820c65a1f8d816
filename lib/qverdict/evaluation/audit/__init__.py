"""Audit a published claim that a quantum classifier beats a classical one."""
