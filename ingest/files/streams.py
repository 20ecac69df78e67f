"""Streams in pieces: from a file or a pipe, decompressed, decoded, and cut into lines."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import Empty, Queue
from threading import Event, Thread
from typing import IO, Any, AnyStr, TypeVar

from ..items import SourceError

MAX_LINE_BYTES = 16 * 1024 * 1024
CHUNK_BYTES = 1024 * 1024
_PIECE_BYTES = 64 * 1024
_PIPE_WAIT_S = 0.1

Piece = TypeVar("Piece")


class Stopped(Exception):
    """Reading was stopped. Unlike the stream's end, this leaves half a line unread."""


def file_chunks(file: IO[bytes], size_bytes: int, *, as_it_was: bool = False) -> Iterator[bytes]:
    """The first `size_bytes`. Of a file that has grown since, a half line is left out, unless `as_it_was`."""
    while chunk := file.read(min(CHUNK_BYTES, size_bytes)):
        size_bytes -= len(chunk)
        if not (size_bytes or as_it_was) and os.fstat(file.fileno()).st_size > file.tell():
            chunk = chunk[: chunk.rfind(b"\n") + 1]
        yield chunk


def pipe_chunks(open_pipe: Callable[[], IO[bytes]], stop: Event) -> Iterator[bytes]:
    """All that has arrived, as soon as there is any. A thread does the waiting, so that `stop` is heard."""
    arrived: Queue[bytes | OSError] = Queue(CHUNK_BYTES // _PIECE_BYTES)

    def pump() -> None:
        try:
            pipe = open_pipe()
            while not stop.is_set() and (piece := pipe.read(_PIECE_BYTES)):
                arrived.put(piece)
            if not stop.is_set():
                arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    Thread(target=pump, name="pipe", daemon=True).start()
    pieces: list[bytes] = []
    linger_s = _PIPE_WAIT_S  # Only at first: the format is told better from a few lines than from one.
    while not stop.is_set():
        try:
            piece = arrived.get(timeout=linger_s if pieces else _PIPE_WAIT_S)
        except Empty:
            piece = None
        if isinstance(piece, OSError):
            raise piece
        if piece:
            pieces.append(piece)
        if pieces and (not piece or len(pieces) >= (arrived.maxsize if not linger_s else 4)):
            yield b"".join(pieces)
            pieces, linger_s = [], 0
        if piece == b"":
            return
    raise Stopped


def peek(chunks: Iterator[bytes], enough: Callable[[bytes], bool]) -> tuple[bytes, Iterator[bytes]]:
    """The start of the stream, and the whole stream again, with any error in its proper place."""
    head = b""
    try:
        for chunk in chunks:
            head += chunk
            if enough(head):
                break
    except SourceError as error:
        if not head:
            raise
        chunks = _failing(error)
    return head, chain([head], chunks)


def _failing(error: SourceError) -> Iterator[bytes]:
    yield from ()
    raise error


def gather(pieces: Iterable[Piece], weigh: Callable[[Piece], int], least: int) -> Iterator[list[Piece]]:
    """Runs of pieces that weigh at least `least`. What was read before an error comes out before it."""
    run: list[Piece] = []
    weight = 0
    try:
        for piece in pieces:
            run.append(piece)
            weight += weigh(piece)
            if weight >= least:
                yield run
                run, weight = [], 0
    except SourceError:
        if run:
            yield run
        raise
    if run:
        yield run


class ChunkFile(io.RawIOBase):
    """Chunks as a file, for the libraries that want one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def decompressor(head: bytes) -> Callable[[IO[bytes]], io.BufferedIOBase] | None:
    if head.startswith(b"\x1f\x8b"):
        import gzip

        return lambda file: gzip.GzipFile(fileobj=file)
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        import bz2

        return bz2.BZ2File
    if head.startswith(b"\xfd7zXZ\x00"):
        import lzma

        return lzma.LZMAFile
    if head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):  # pzstd opens with a frame to skip.
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        # Reddit's dumps ask for a window of 2 GiB.
        return partial(zstd.ZstdFile, options={zstd.DecompressionParameter.window_log_max: 31})
    return None


def unpacked_chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    def pieces() -> Iterator[bytes]:
        try:
            yield from iter(partial(file.read1, _PIECE_BYTES), b"")
        except (SourceError, Stopped):
            raise
        except Exception as error:  # Each codec has errors of its own, with no base in common.
            raise cut_off(str(error)) from None

    return (b"".join(run) for run in gather(pieces(), len, CHUNK_BYTES))


def cut_off(cause: str) -> SourceError:
    return SourceError(f"cut off or damaged ({cause}); what came before was read; fetch the file again")


def decoded(chunks: Iterator[bytes], encoding: str, errors: str = "strict") -> Iterator[str]:
    """The text, with every kind of line end as a newline."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    text = io.IncrementalNewlineDecoder(decoder, translate=True)
    try:
        yield from map(text.decode, chunks)
    except UnicodeError as error:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            near = error.object[max(0, error.start - 20) : error.start + 10].decode("ascii", "replace")
            where = f" (near {near!r})"
        name = encoding.upper().removesuffix("-SIG")
        raise SourceError(
            f"the text is not {name}{where}: name its encoding with --encoding, such as cp1251 or cp1252"
        ) from None
    with suppress(UnicodeError):
        yield text.decode(b"", final=True)
        return
    raise cut_off("it ends inside a character")


class Unended(list[AnyStr]):
    """A last line with no newline after it."""


def line_runs(pieces: Iterable[AnyStr], newline: AnyStr) -> Iterator[list[AnyStr]]:
    """The lines that each piece completes. A line past the limit is cut just past it, to be refused."""
    rest: Any = newline[:0]
    for piece in pieces:
        lines: list[Any] = piece.split(newline)
        lines[0] = (rest + lines[0])[: MAX_LINE_BYTES + 1] if len(rest) <= MAX_LINE_BYTES else rest
        rest = lines.pop()
        if lines:
            yield lines
    if rest:
        yield Unended([rest])
