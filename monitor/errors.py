"""Errors that stop a command."""


class MonitorError(Exception):
    """Something that the user can mend. The text is one line that names the cause and the fix."""
