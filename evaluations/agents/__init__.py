"""Operators, their agents and the versions that they declare."""
