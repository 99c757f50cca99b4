"""Runs, judgments, events and the canonical view."""
