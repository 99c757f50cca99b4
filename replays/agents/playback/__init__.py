"""A changed agent, run through recorded conversations. Nothing here needs Django."""
