"""Where `ingest` has got to in each source: one small file a source, replaced whole."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from .items import SourceError

FORMAT = 1


class _Saved(msgspec.Struct):
    format: int
    cursor: str


class CursorFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, source_key: str) -> str | None:
        file = self._file(source_key)
        try:
            saved = msgspec.json.decode(file.read_bytes(), type=_Saved)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError):
            raise SourceError(f"the cursor in {file} cannot be read: use --from-start") from None
        if saved.format != FORMAT:
            raise SourceError(f"the cursor in {file} is from a newer moodwire: upgrade, or use --from-start")
        return saved.cursor

    def all(self) -> Iterator[str]:
        """Every cursor that can be read."""
        for file in self._folder.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                yield msgspec.json.decode(file.read_bytes(), type=_Saved).cursor

    def save(self, source_key: str, cursor: str) -> None:
        file = self._file(source_key)
        draft = file.with_suffix(f".{os.getpid()}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as stream:
                stream.write(msgspec.json.encode(_Saved(FORMAT, cursor)))
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        except OSError as error:
            raise SourceError(
                f"cannot save a cursor in {self._folder}: {error.strerror}; set --state-dir"
            ) from None

    def _file(self, source_key: str) -> Path:
        return self._folder / f"{hashlib.sha256(source_key.encode()).hexdigest()[:24]}.json"
