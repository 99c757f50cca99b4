"""Drift, campaigns and judge stability, for buyers and staff."""
