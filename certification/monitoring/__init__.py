"""What whoever runs the site watches: health, readiness and metrics."""
