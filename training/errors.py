"""The error that training, export and evaluation raise for the user to mend."""

from ..errors import MoodwireError


class TrainingError(MoodwireError):
    """The data, recipe or work folder cannot be used. The message names the fix."""
