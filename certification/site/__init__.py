"""Settings, URLs, the Celery app and the entry point."""
