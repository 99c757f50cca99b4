"""The operators' pages and API."""
