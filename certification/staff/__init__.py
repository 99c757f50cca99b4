"""The staff's groups, and the front page of their admin."""
