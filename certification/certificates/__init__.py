"""Tiers, reviews, decisions and the disclosure policy."""
