"""A new agent on old traces."""
