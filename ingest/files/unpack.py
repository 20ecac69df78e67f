"""The files inside folders, zip and tar archives, and compression."""

import io
import posixpath
import re
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

from ..items import SourceError
from .streams import ChunkFile, cut_off, decompressor, peek, unpacked_chunks

MAX_LAYERS = 4
MAX_SPOOLED_BYTES = 8 * 1024**3

X_TWEETS = re.compile(
    r"(?:.*_)?(?:tweets?|community-tweet|deleted-tweets?)(?:-part\d+)?\.js|(?:.*_)?\d{4}_\d\d\.js"
)
# Downloads that hold much besides posts, some of it private: the paths that mark one, and what to read of it.
_DOWNLOADS = (
    ([r"data/(?:manifest|account|js/tweet_index)\.js"], rf".*/(?:{X_TWEETS.pattern})"),
    ([r"your_(?:instagram|facebook)_activity/.*"], r"your_\w+/comments\w*/\w*comments\w*\.json|[^/]+\.csv"),
    ([r"channels\.json", r"users\.json"], r"[^/]+/\d{4}-\d\d-\d\d\.json|.*(?<!\.json)"),  # Slack.
    # Telegram's attachments, and what `replay` wrote.
    ([r"result\.json|messages\.html"], r"(?!(?:files|photos|stickers|contacts|\w+_(?:files|messages))/).*"),
    ([r"timeseries_by_language\.csv"], r"(?!(?:scored_posts|timeseries\w*|summary|metrics)\.\w+$).*"),
)
_NO_POSTS = re.compile(
    r"(?:^|/)(?:\.[^/]+|__MACOSX)(?:/|$)|(?:^|/)(?:~\$[^/]*|(?:readme|licen[sc]e)(?:\.\w+)?|thumbs\.db|desktop\.ini|_SUCCESS)$"
    r"|\.(?:jpe?g|png|gif|web[pm]|svg|ico|heic|mp[34]|m4a|mov|ogg|opus|wav|tgs|vcf|pdf|docx?|pptx?)$"
    r"|\.(?:css|md|py|r|sh|ipynb|crc|toml|ya?ml|ini)$|(?:^|/)(?!messages\d*\.html$)[^/]*\.html?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Member:
    """One file's content. `file` is set while that content is a file on disk, as it stands."""

    name: str
    chunks: Iterator[bytes]
    file: IO[bytes] | None = None
    neighbour: Callable[[str], bytes | None] = lambda name: None


def with_posts(names: Sequence[str]) -> list[str]:
    """Of the relative paths in a folder or zip, those that may hold posts, in order."""
    wanted = [
        name
        for name in sorted(names)
        if not _NO_POSTS.search(name) and (not name.endswith(".js") or X_TWEETS.fullmatch(Path(name).name))
    ]
    for marks, readable in _DOWNLOADS:
        for folder in set[str].intersection(*(_folders_with(mark, names) for mark in marks)):
            wanted = [
                name
                for name in wanted
                if not name.startswith(folder) or re.fullmatch(readable, name[len(folder) :])
            ]
    return wanted


def _folders_with(path: str, names: Sequence[str]) -> set[str]:
    return {found[1] for found in map(re.compile(rf"(|.*/)(?:{path})").fullmatch, names) if found}


def file_member(name: str, file: IO[bytes], chunks: Iterator[bytes]) -> Member:
    def neighbour(other: str) -> bytes | None:
        path = Path(name).parent / other
        return path.read_bytes() if path.is_file() else None

    return Member(name, chunks, file, neighbour)


def unpack(member: Member, layers: int = 0) -> Iterator[Member]:
    """The plain files inside. Each must be read before the next is asked for."""
    head, chunks = peek(member.chunks, bool)
    member = replace(member, chunks=chunks)
    if opener := decompressor(head):
        inner = iter([replace(member, chunks=unpacked_chunks(opener(_as_file(chunks))), file=None)])
    elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        inner = _zip_members(member)
    elif head[257:262] == b"ustar" and b"\0" in head[:257]:
        inner = _tar_members(member)
    else:
        yield member
        return
    if layers >= MAX_LAYERS:
        raise SourceError(f"archives are nested more than {MAX_LAYERS} deep: unpack it first")
    for each in inner:
        yield from [each] if isinstance(each, Workbook) else unpack(each, layers + 1)


class Workbook(Member):
    """A zip that is a spreadsheet."""


@contextmanager
def on_disk(member: Member) -> Generator[IO[bytes]]:
    """The content as a file to seek in, for the formats that are read from their end."""
    if member.file:
        member.file.seek(0)
        yield member.file
        return
    with tempfile.TemporaryFile() as spool:
        for chunk in member.chunks:
            spool.write(chunk)
            if spool.tell() > MAX_SPOOLED_BYTES:
                raise SourceError(
                    f"it is over {MAX_SPOOLED_BYTES >> 30} GiB: save it as a file of its own first"
                )
        spool.seek(0)
        yield spool


def _as_file(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(ChunkFile(chunks))


def _zip_members(member: Member) -> Iterator[Member]:
    import zipfile

    with on_disk(member) as file:
        try:
            archive = zipfile.ZipFile(file)
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
            if "xl/workbook.xml" in names or {"mimetype", "content.xml"} <= set(names):
                yield Workbook(member.name, iter([]), file)
                return
            if "[Content_Types].xml" in names or not (wanted := with_posts(names)):
                raise SourceError("there is no file of posts in this zip")
            for name in wanted:

                def neighbour(other: str, name: str = name) -> bytes | None:
                    path = posixpath.normpath(posixpath.join(name, "..", other))
                    return archive.read(path) if path in names else None

                content = cast(io.BufferedIOBase, archive.open(name))
                yield Member(f"{member.name}/{name}", unpacked_chunks(content), neighbour=neighbour)
        except zipfile.BadZipFile:
            raise SourceError("the zip is cut off or damaged: fetch the file again") from None
        except RuntimeError:
            raise SourceError("the zip has a password or a rare compression: unpack it first") from None


def _tar_members(member: Member) -> Iterator[Member]:
    import tarfile

    try:
        # Unbuffered, so that an error further on does not take the bytes before it along.
        with tarfile.open(fileobj=cast(IO[bytes], ChunkFile(member.chunks)), mode="r|") as archive:
            for entry in archive:
                if entry.isfile() and with_posts([entry.name]):
                    content = cast(io.BufferedIOBase, archive.extractfile(entry))
                    yield Member(f"{member.name}/{entry.name}", unpacked_chunks(content))
    except tarfile.TarError as error:
        raise cut_off(str(error)) from None
