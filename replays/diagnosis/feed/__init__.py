"""The error feed: failed traces, grouped by what went wrong first."""
