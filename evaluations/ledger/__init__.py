"""The append-only record: canonical bytes, private blobs, the log and its triggers."""
