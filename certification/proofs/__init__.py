"""What lets a stranger check the record: signed checkpoints, bundles, audits and erasures."""
