"""Backups that any supported database can restore, and so also the way to move between them."""
