"""The one kind of error that a command reports in a line, with no traceback."""


class MoodwireError(Exception):
    """Something that the user can mend. The text is one line that names the cause and the fix."""
