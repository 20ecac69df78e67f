"""A file or a pipe as a source of batches."""

import secrets
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import IO

import polars as pl
import xxhash

from ..items import Batch, SourceError, SourceKind, without_reposts
from ..platforms.twitter import NOTES_FILE, with_long_texts
from .checks import finished
from .identity import identified
from .layouts import drafts, layouts
from .members import X_TWEETS, Member, file_member, unpack, with_posts
from .options import ReadOptions
from .streams import CHUNK_BYTES, Stopped, gather, pipe_chunks
from .tables import Table

STANDARD_INPUT = "-"
BATCH_ITEMS = 8_192
_KEY_BYTES = 64 * 1024


def open_archives(paths: Sequence[str], options: ReadOptions) -> "list[Archive]":
    """An archive for each file, each file of posts under a folder, and `-`. Nothing is read yet."""
    return [Archive(name, options) for path in paths for name in _files(path)]


def _files(name: str) -> list[str]:
    path = Path(name)
    with _named_errors(name):
        if name == STANDARD_INPUT or not path.is_dir():
            return [name]
        inside = with_posts([each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file()])
        if not inside:
            raise SourceError("there is no file of posts in this folder")
        return [str(path / each) for each in inside]


@contextmanager
def _named_errors(name: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(f"{name}: {(error.strerror or str(error)).lower()}") from None
    except SourceError as error:
        raise SourceError(str(error) if str(error).startswith(name) else f"{name}: {error}") from None


class Archive:
    """A `Source`. `size_bytes` is None for a pipe; `position_bytes` is how much has been read, as stored."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.size_bytes: int | None = None
        self.position_bytes = 0
        self._path = None if path == STANDARD_INPUT else Path(path)
        self._options = options
        self._tell: Callable[[], int] = int
        if self._path:
            with _named_errors(path):
                size_bytes = self._path.stat().st_size
                self.size_bytes = size_bytes if self._path.is_file() else None

    @property
    def key(self) -> str:
        return self._key

    @property
    def kind(self) -> SourceKind:
        return SourceKind.PIPE if self.size_bytes is None else SourceKind.FILE

    @cached_property
    def _key(self) -> str:
        """A fingerprint of how the file starts, which a log keeps as it grows. No two pipes share a key."""
        if self.size_bytes is None:
            return f"pipe:{secrets.token_hex(8)}"
        return f"file:{self._digest(min(self.size_bytes, _KEY_BYTES))}"

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        """Raises `SourceError` once all that can be read has been yielded."""
        done = self._items_done(cursor)
        stamp = None if self.size_bytes is None else f"{self.size_bytes}:{self._whole_digest}"
        passed = 0
        try:
            for frame in self._frames(stop):
                for start in range(max(0, done - passed), len(frame), BATCH_ITEMS):
                    if stop.is_set():
                        return
                    items = frame.slice(start, BATCH_ITEMS)
                    yield Batch(items, self.key, stamp and f"{passed + start + len(items)}:{stamp}")
                passed += len(frame)
                if stop.is_set():
                    return
        except Stopped:
            return
        self.position_bytes = self.size_bytes or self.position_bytes

    def _items_done(self, cursor: str | None) -> int:
        """A cursor is `items:bytes:digest`. It holds only if the file still starts with those bytes."""
        if cursor is None or self.size_bytes is None:
            return 0
        items, size_bytes, digest = cursor.split(":")
        if int(size_bytes) == self.size_bytes:
            return int(items) if digest == self._whole_digest else 0
        if digest != self._digest(int(size_bytes)):
            return 0
        with self._open() as file:
            file.seek(max(0, int(size_bytes) - 1))
            last_line_was_whole = file.read(1) == b"\n"
        return int(items) - (not last_line_was_whole)

    @cached_property
    def _whole_digest(self) -> str:
        return self._digest(self.size_bytes or 0)

    def _digest(self, size_bytes: int) -> str:
        """Of the options too: read another way, the same file gives other posts."""
        digest = xxhash.xxh3_64(repr(self._options).encode())
        with _named_errors(self.name), self._open() as file:
            for start in range(0, size_bytes, CHUNK_BYTES):
                digest.update(file.read(min(CHUNK_BYTES, size_bytes - start)))
        return digest.hexdigest()

    def _open(self) -> IO[bytes]:
        if self._path:
            return self._path.open("rb", buffering=0 if self.size_bytes is None else -1)
        return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    @contextmanager
    def members(self, stop: Event) -> Generator[Iterator[Member]]:
        """The plain files inside. An error raised in the block is given this archive's name."""
        with _named_errors(self.name):
            if self.size_bytes is None:
                yield unpack(Member(self.name, self._counted(pipe_chunks(self._open, stop))))
            else:
                with self._open() as file:
                    self._tell = file.tell
                    yield unpack(file_member(self.name, file))

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.position_bytes += len(chunk)
            yield chunk

    def _frames(self, stop: Event) -> Iterator[pl.DataFrame]:
        """One file that cannot be read does not keep the others in a zip from being read."""
        errors: list[str] = []
        with self.members(stop) as members:
            for member in members:
                try:
                    for frame in self._member_frames(member):
                        self.position_bytes = max(self.position_bytes, self._tell())
                        yield frame
                except SourceError as error:
                    errors.append(f"{member.name}: {error}")
            if errors:
                raise SourceError(errors[0] + (f" (and {len(errors) - 1} more files)" if errors[1:] else ""))

    def _member_frames(self, member: Member) -> Iterator[pl.DataFrame]:
        is_pipe = self.size_bytes is None
        for layout in layouts(member, self._options):
            place, pieces = drafts(layout, self._options.fields)
            runs = gather(pieces, _weight, 1 if is_pipe else BATCH_ITEMS // 4)
            frames = finished((pl.concat(run) for run in runs), self._options)
            if X_TWEETS.fullmatch(Path(member.name).name) and (notes := member.neighbour(NOTES_FILE)):
                frames = with_long_texts(frames, notes)
            file = member.name.encode(errors="replace").decode()
            where = f"{file}, {place} "
            detail = pl.concat_str(pl.lit(where), "place", pl.lit(": "), "detail")
            for frame in identified(
                frames, is_table=isinstance(layout, Table), salt=self.key if is_pipe else ""
            ):
                frame = frame.with_columns(file=pl.lit(file), file_row="place")
                if frame["detail"].null_count() < len(frame):
                    frame = frame.with_columns(detail=detail)
                yield (frame if self._options.reposts else without_reposts(frame)).drop("place")


def _weight(draft: pl.DataFrame) -> int:
    """In items, with very long ones counted as several."""
    return len(draft) + int(draft.estimated_size()) // 8_192
