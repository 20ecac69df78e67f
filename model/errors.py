"""The error that a model raises when it cannot start."""

from ..errors import MoodwireError


class ModelError(MoodwireError):
    """The bundle or the device cannot be used. The message is one line, and names the fix."""
