"""Scores that a team brings with it."""
