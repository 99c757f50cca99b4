"""The operator's pages and API for datasets, gate results and shadow mode."""
