"""Commands that need no database, and so run before Django starts.

Each module's `main(arguments)` gives the exit status, or None to pass to the management command
of the same name.
"""
