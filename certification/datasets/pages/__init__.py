"""The console's pages for datasets, gate results and shadow mode."""
