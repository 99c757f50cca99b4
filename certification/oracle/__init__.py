"""The public pages and API."""
