"""Production traces: taken in, scrubbed, assembled, scored and, in time, deleted."""
