"""Calling an agent's own endpoint for its evidence."""
