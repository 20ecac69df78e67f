"""Secrets come from the environment or a file, never an argument."""

import os
from pathlib import Path

from .items import SourceError


def secret(variable: str) -> str | None:
    """The variable's value, or else what is in the file that `VARIABLE_FILE` names, less its line's end."""
    if value := os.environ.get(variable):
        return value
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        value = Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError):
        # The path is not quoted: it may be the secret, put in the wrong variable.
        raise SourceError(f"the file in {variable}_FILE cannot be read as UTF-8 text") from None
    if not value.strip():
        raise SourceError(f"the file in {variable}_FILE is empty: put the secret in it")
    return value
