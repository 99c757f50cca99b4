"""New judges on old evidence."""
