"""Errors that are the user's to mend."""


class UsageError(Exception):
    """Shown as one line, with exit status 2 and no traceback."""
