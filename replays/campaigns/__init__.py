"""Replaying many evaluations, a few at a time."""
