"""`moodwire.replay`: a replay for a notebook or a script."""

from collections.abc import Iterable, Mapping
from os.path import lexists
from pathlib import Path, PurePath
from threading import Event
from typing import Any, cast

import polars as pl

from ....ingest.files import ReadOptions, frame_items, open_archives
from ....ingest.items import SourceError
from ....ingest.sources import read_all
from ....model import Classifier
from ...read.archive import describe
from ...read.grid import parse_width_s
from ...topics.config import checked_topic, load_topics
from .run import Replay


def replay(
    posts: Any,
    topics: Mapping[str, str] | Iterable[str] | str = (),
    *,
    every: str | None = None,
    title: str | None = None,
    model: str | Path | None = None,
    keep_fields: Iterable[str] | str = (),
    **reading: Any,
) -> Replay:
    """Scores and counts posts, and gives `.posts`, `.series` and `.shifts` as polars frames.

    `posts` is a path, several paths, or a polars or pandas frame or series. `topics` maps names to queries,
    or lists queries; the default is every post. `reading` takes the command's options for files, such as
    `text_field` and `timezone`. For a frame, `row` in `.posts` is the post's position in it, from 0.
    """
    if isinstance(topics, Mapping) and topics:
        counted = [checked_topic(*named) for named in cast(Mapping[str, str], topics).items()]
    else:
        counted = load_topics([topics] if isinstance(topics, str) else [*cast(Iterable[str], topics)])
    kept = (keep_fields,) if isinstance(keep_fields, str) else tuple(keep_fields)
    options, every_s = ReadOptions(keep_fields=kept, **reading), parse_width_s(every) if every else None
    paths = _paths(posts)
    if paths is None:
        batches = frame_items(_as_polars(posts), options)
    else:
        batches = (batch.items for batch in read_all(open_archives(paths, options), {}, Event()))
    about = describe(paths or [], title, options.timezone)
    return Replay(batches, counted, Classifier(model), about, every_s=every_s)


def _paths(posts: Any) -> list[str] | None:
    if isinstance(posts, pl.LazyFrame) or hasattr(posts, "columns") or hasattr(posts, "to_frame"):
        return None
    paths = [str(path) for path in ([posts] if isinstance(posts, str | PurePath) else posts)]
    if paths and paths[0] != "-" and not (lexists(paths[0]) or isinstance(posts, PurePath)):
        raise SourceError(
            f"{paths[0]:.200}: no such file or directory. "
            'To replay texts, give them as a frame: polars.DataFrame({"text": texts})'
        )
    return paths


def _as_polars(frame: Any) -> pl.DataFrame:
    frame = frame.to_frame("text") if hasattr(frame, "to_frame") else frame
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    # By way of lists, because polars' own conversion needs pyarrow for text and for times with a zone.
    plain = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame(
        [pl.Series(str(name), column.tolist(), strict=False) for name, column in plain.items()]
    )
