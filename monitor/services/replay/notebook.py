"""`moodwire.replay`: a replay for a notebook or a script."""

import os
from collections.abc import Iterable, Mapping
from threading import Event
from typing import Any

import polars as pl

from ....ingest.files import ReadOptions, frame_items, open_archives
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
    model: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> Replay:
    """Scores and counts posts, and gives `.posts`, `.series` and `.shifts` as polars frames.

    `posts` is a path, several paths, or a polars or pandas frame or series, for which `row` in `.posts` is
    the position in it, from 0.
    `topics` maps names to queries, or lists queries; the default is every post.
    `reading` takes the command's options for files, such as `text_field`, `timezone` and `keep_fields`.
    """
    if isinstance(topics, Mapping) and topics:
        counted = [checked_topic(name, query) for name, query in topics.items()]
    else:
        counted = load_topics([topics] if isinstance(topics, str) else list(topics))
    kept = reading.pop("keep_fields", ())
    reading["keep_fields"] = (kept,) if isinstance(kept, str) else tuple(kept)
    options, every_s = ReadOptions(**reading), parse_width_s(every) if every else None
    if hasattr(posts, "to_frame"):
        posts = posts.to_frame("text")
    if isinstance(posts, pl.LazyFrame) or hasattr(posts, "columns"):
        paths, batches = [], frame_items(_as_polars(posts), options)
    else:
        paths = [os.fspath(path) for path in ([posts] if isinstance(posts, str | os.PathLike) else posts)]
        batches = (batch.items for batch in read_all(open_archives(paths, options), {}, Event()))
    classifier = Classifier(model and os.fspath(model))
    return Replay(batches, counted, classifier, describe(paths, title, options.timezone), every_s=every_s)


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    # By way of lists, because polars' own conversion needs pyarrow for text and for times with a zone.
    plain = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame(
        [pl.Series(str(name), column.tolist(), strict=False) for name, column in plain.items()]
    )
