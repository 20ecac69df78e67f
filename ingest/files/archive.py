"""A file or a pipe as a source of batches, and its cursors."""

import logging
import re
import secrets
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO

import polars as pl
import xxhash

from ..items import Batch, SourceError, SourceKind, no_items
from .checks import NoPosts
from .identity import with_tweet_notices
from .options import ReadOptions
from .reader import member_items
from .streams import CHUNK_BYTES, Stopped, file_chunks, pipe_chunks
from .unpack import Member, file_member, unpack, with_posts

STANDARD_INPUT = "-"
BATCH_ITEMS = 8_192
_KEY_BYTES = 64 * 1024
# The items read; the file's size and digest then; and how many of its first bytes its key is the digest of.
_CURSOR = re.compile(r"([0-9]+):([0-9]+):([0-9a-f]{16})(?::([0-9]+))?")

log = logging.getLogger(__name__)


def open_archives(paths: Sequence[str], options: ReadOptions) -> "list[Archive]":
    """An archive for each file, each file of posts under a folder, and `-`. Nothing is read yet."""
    return [Archive(name, options, in_folder=name != path) for path in paths for name in _files(path)]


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


def recognise_grown_files(archives: "Iterable[Archive]", saved_cursors: Iterable[str]) -> None:
    """Give each file that has grown the key that it had when it was too short for a lasting one.

    Call it with every cursor that is stored, before looking any up by key.
    """
    short: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for cursor in saved_cursors:
        for _, size, digest, key_bytes in _CURSOR.findall(cursor):  # A wrapper's cursor holds the file's own.
            if int(key_bytes or size) < _KEY_BYTES:
                short[int(size)][digest] = int(key_bytes or size)
    if not short:
        return
    files = sorted((each for each in archives if each.size_bytes), key=lambda each: each.size_bytes or 0)
    taken = {file.key for file in files}
    for file in files:
        digests = file.digests([size for size in short if size <= (file.size_bytes or 0)])
        if sizes := [size for size, digest in digests.items() if digest in short[size]]:
            key_bytes = short[max(sizes)][digests[max(sizes)]]
            # An earlier copy of the file may be read beside it, and keeps its own cursor.
            if (key := file.key_of(key_bytes)) not in taken:
                taken.add(key)
                file.key_bytes = key_bytes


class Archive:
    """A `Source`. `size_bytes` is None for a pipe; `position_bytes` is how much has been read, as stored.

    A file is read up to the size that it had when this was made.
    """

    def __init__(self, path: str, options: ReadOptions, *, in_folder: bool = False) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.size_bytes: int | None = None
        self.position_bytes = 0
        self._path = None if path == STANDARD_INPUT else Path(path)
        self._options, self._in_folder = options, in_folder
        self._tell: Callable[[], int] = int
        if self._path:
            with _named_errors(path):
                size_bytes = self._path.stat().st_size
                self.size_bytes = size_bytes if self._path.is_file() else None
        self.key_bytes = min(self.size_bytes or 0, _KEY_BYTES)
        self._keys = {0: f"pipe:{secrets.token_hex(8)}"} if self.size_bytes is None else {}

    @property
    def kind(self) -> SourceKind:
        return SourceKind.PIPE if self.size_bytes is None else SourceKind.FILE

    @property
    def key(self) -> str:
        """A fingerprint of how the file starts, which a log keeps as it grows. No two pipes share a key."""
        return self.key_of(self.key_bytes)

    def key_of(self, key_bytes: int) -> str:
        if key_bytes not in self._keys:
            self._keys[key_bytes] = f"file:{self.digests([key_bytes])[key_bytes]}"
        return self._keys[key_bytes]

    def digests(self, sizes: Iterable[int]) -> dict[int, str]:
        """Of the file's first so many bytes, and of the options: read another way, it gives other posts."""
        found: dict[int, str] = {}
        digest, passed = xxhash.xxh3_64(self._options.fingerprint()), 0
        with _named_errors(self.name), self._open() as file:
            for size in sorted(sizes):
                for start in range(passed, size, CHUNK_BYTES):
                    digest.update(file.read(min(CHUNK_BYTES, size - start)))
                found[size], passed = digest.hexdigest(), size
        return found

    def batches(self, cursor: str | None, stop: Event) -> Iterator[Batch]:
        """Raises `SourceError` once all that can be read has been yielded."""
        size, passed = self.size_bytes, 0
        stamp = None if size is None else f"{size}:{self.digests([size])[size]}:{self.key_bytes}"
        with suppress(Stopped):
            done = self._items_done(cursor, stop) if cursor and stamp else 0
            for frame in self._frames(stop):
                for start in range(max(0, done - passed), len(frame), BATCH_ITEMS):
                    if stop.is_set():
                        return
                    items = frame.slice(start, BATCH_ITEMS)
                    reached = stamp and f"{passed + start + len(items)}:{stamp}"
                    yield Batch(with_tweet_notices(items), self.key, reached)
                passed += len(frame)
                if stop.is_set():
                    return
            self.position_bytes = self.size_bytes or self.position_bytes

    def _items_done(self, cursor: str, stop: Event) -> int:
        """A cursor holds only if the file still starts with the bytes that it had."""
        if not (saved := _CURSOR.fullmatch(cursor)):
            return 0
        items, size = int(saved[1]), int(saved[2])
        if size > (self.size_bytes or 0) or self.digests([size])[size] != saved[3]:
            return 0
        if size == self.size_bytes or self._had_only_whole_rows(size):
            return items
        # Its last row was half written, and gave other items than it does now. If one of them was a post,
        # the row has been counted. If not, it is read again.
        then, now = (self._summaries(each, items, stop) for each in (size, self.size_bytes or 0))
        shared = min(len(then), len(now))
        same = next(iter((then["hash"].head(shared) != now["hash"].head(shared)).arg_true()), shared)
        return same + then["is_post"].slice(same).any()

    def _had_only_whole_rows(self, size: int) -> bool:
        """Whether, at this size, it surely ended neither in mid-line nor inside a quoted cell."""
        quotes, last = 0, b""
        with self._open() as file:
            for last in file_chunks(file, size, as_it_was=True):
                quotes += last.count(b'"')
        return last.endswith(b"\n") and quotes % 2 == 0

    def _summaries(self, size: int, items: int, stop: Event) -> pl.DataFrame:
        """Of each of the first items that the file gives at this size, a hash and whether it is a post."""
        summary = {"hash": pl.struct("text", "created_at_ms").hash(), "is_post": pl.col("dropped").is_null()}
        frames = [no_items().select(**summary)]
        with suppress(SourceError), self._open() as file:
            for member in unpack(file_member(self.name, file, file_chunks(file, size, as_it_was=True))):
                for frame in member_items(member, self._options, pipe_key=None):
                    if stop.is_set():
                        raise Stopped
                    frames.append(frame.select(**summary))
        return pl.concat(frames).head(items)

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
                    yield unpack(file_member(self.name, file, file_chunks(file, self.size_bytes)))

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.position_bytes += len(chunk)
            yield chunk

    def _frames(self, stop: Event) -> Iterator[pl.DataFrame]:
        """One file that cannot be read does not keep the others in a zip from being read."""
        errors, without_posts, any_read = list[str](), list[str](), False
        pipe_key = self.key if self.size_bytes is None else None
        with self.members(stop) as members:
            for member in members:
                try:
                    for frame in member_items(member, self._options, pipe_key=pipe_key):
                        self.position_bytes = max(self.position_bytes, self._tell())
                        yield frame
                    any_read = True
                except SourceError as error:
                    (without_posts if isinstance(error, NoPosts) else errors).append(
                        f"{member.name}: {error}"
                    )
            is_silent_pipe = pipe_key and not self.position_bytes
            if not (any_read or errors or self._in_folder or is_silent_pipe):
                errors = without_posts or ["there is no post in it"]
            if errors:
                raise SourceError(_first_of(errors))
        if without_posts and not is_silent_pipe:
            log.warning("passed over %s", _first_of(without_posts))


def _first_of(messages: Sequence[str]) -> str:
    return messages[0] + (f" (and {len(messages) - 1} more files)" if messages[1:] else "")
