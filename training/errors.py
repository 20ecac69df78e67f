"""The error that training, export and evaluation raise for the user to mend."""


class TrainingError(Exception):
    """The data, recipe or work folder cannot be used. The message names the fix."""
