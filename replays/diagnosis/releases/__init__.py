"""The record of each fix: the failing layer, what changed, and the evidence."""
