"""Rubrics, suites, checks, judges and panels, and how they make a score."""
