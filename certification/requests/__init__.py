"""Buyers ask for a replay or for fresh evidence."""
