"""The error feed, diagnoses and release records, as pages and as an API."""
