"""Trajectories, the files that they come in, and stored evidence."""
