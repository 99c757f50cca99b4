"""Trying fixes against every past case. Nothing here needs Django, or applies a fix."""
