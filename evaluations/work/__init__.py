"""Jobs, chunks and leases. Work lives in rows; a Celery message only wakes a worker."""
