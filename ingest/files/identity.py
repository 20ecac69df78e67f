"""Make source and id tell one post from another, where the file does not.

Counts and cursors that users keep rest on these ids, so the same row must always get the same one.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ..items import SOURCE_NAME
from ..platforms import twitter

_UNNAMED_SOURCE = "file"
# An undated file is known by its first few items, so it keeps its ids as it grows, or is renamed or packed.
_FINGERPRINT_ITEMS = 3
_TWITTER_EPOCH_MS = 1_288_834_974_657
_DAY_MS = 86_400_000
# Of the rows that are remembered, at 8 bytes each. A pipe may never end, so the oldest are forgotten.
_RUN_ROWS, _FULL_RUNS = 2**20, 16

_ID = pl.col("id")
_IS_ITEM = pl.col("dropped").ne_missing("not_a_post")
_LOOKS_LIKE_TWEET_ID = _ID.str.contains(r"^[0-9]{16,19}$") & ~_ID.str.ends_with("000")


def identified(frames: Iterator[pl.DataFrame], *, salt: str) -> Iterator[pl.DataFrame]:
    """Each post gets an id, or keeps its own with a source that makes it unique. See docs/archives.md."""
    repeats, fingerprint, passed = _Repeats(), None, 0
    for frame in frames:
        if fingerprint is None and len(frame):
            opening = "".join(_content_hashes(frame.head(_FINGERPRINT_ITEMS)))
            fingerprint = xxhash.xxh3_64_hexdigest(f"{salt}{opening}".encode())[:12]
        if frame["source"].has_nulls() or frame["doubtful_id"].any():
            frame = _with_unique_sources(frame)
        if frame["id"].has_nulls():
            frame = _with_made_ids(frame, repeats, f"{fingerprint}", passed)
        passed += len(frame)
        yield frame.drop("doubtful_id", "written_ms")


def _with_unique_sources(frame: pl.DataFrame) -> pl.DataFrame:
    """Tables everywhere number their rows 1, 2, 3, and spreadsheets round long ids.

    So an id that nothing vouches for gets a hash of the post beside it, in its source.
    """
    source = pl.col("source")
    is_doubtful = _IS_ITEM & _ID.is_not_null() & (source.is_null() | pl.col("doubtful_id"))
    # A tweet's id holds the time of the tweet, which no other id does by chance.
    id_time_ms = _ID.cast(pl.Int64, strict=False) // 2**22 + _TWITTER_EPOCH_MS
    is_tweet = ((id_time_ms - pl.col("written_ms")).abs() < _DAY_MS) & _LOOKS_LIKE_TWEET_ID
    hashes = _content_hashes(frame) if frame["id"].null_count() < len(frame) else ""
    return frame.with_columns(
        source=pl.when(is_doubtful & is_tweet)
        .then(pl.lit(twitter.SOURCE))
        .when(is_doubtful)
        .then(SOURCE_NAME.fill_null(_UNNAMED_SOURCE) + "#" + pl.lit(hashes))
        .when("deletes")
        .then(source.fill_null(_UNNAMED_SOURCE))
        .otherwise(source)
    )


def with_tweet_notices(items: pl.DataFrame) -> pl.DataFrame:
    """A notice with no source has no time to tell whether its id is a tweet's, so it is sent as both."""
    if not items["deletes"].any():
        return items
    unsure = items.filter("deletes", pl.col("source") == _UNNAMED_SOURCE, _LOOKS_LIKE_TWEET_ID)
    return pl.concat([items, unsure.with_columns(source=pl.lit(twitter.SOURCE))])


def _with_made_ids(frame: pl.DataFrame, repeats: "_Repeats", fingerprint: str, passed: int) -> pl.DataFrame:
    """A dated post is known by its text, time and author, and an undated one by its place in its file."""
    ids, lacks_id = frame["id"].clone(), _IS_ITEM & _ID.is_null()
    is_dated = pl.col("written_ms").is_not_null()
    if len(dated := frame.select((lacks_id & is_dated).arg_true()).to_series()):
        said = pl.concat_str("written_ms", pl.col("author").fill_null(""), "text", separator="\0")
        rows: list[bytes] = (
            frame.select(said.fill_null("").cast(pl.Binary).gather(dated)).to_series().to_list()
        )
        hashes = list(map(xxhash.xxh3_64_hexdigest, rows))
        numbers = repeats.number(np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64))
        ids.scatter(dated, pl.Series(hashes) + "-" + pl.Series(numbers).cast(pl.String))
    if len(undated := frame.select((lacks_id & ~is_dated).arg_true()).to_series()):
        positions = (undated.cast(pl.Int64) + passed + 1).cast(pl.String)
        ids.scatter(undated, f"{fingerprint}-" + positions + "-" + _content_hashes(frame[undated]))
    return frame.with_columns(ids)


def _content_hashes(frame: pl.DataFrame) -> pl.Series:
    content = frame.select(
        pl.concat_str("written_ms", "text", separator=" ", ignore_nulls=True).cast(pl.Binary)
    )
    return pl.Series(list(map(xxhash.xxh32_hexdigest, content.to_series().to_list())), dtype=pl.String)


class _Repeats:
    """Numbers the equal rows of one file 1, 2, 3. The hashes are kept in sorted runs, as in an LSM tree."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.uint64]] = []

    def number(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        order = np.argsort(hashes, kind="stable")
        run = hashes[order]
        in_order = np.arange(1, len(run) + 1) - run.searchsorted(run)
        for earlier in self._runs:
            first = earlier.searchsorted(run)
            seen = earlier.take(first, mode="clip") == run
            in_order[seen] += earlier.searchsorted(run[seen], "right") - first[seen]
        while self._runs and len(self._runs[-1]) < min(2 * len(run), _RUN_ROWS):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs.append(run)
        if sum(len(each) >= _RUN_ROWS for each in self._runs) > _FULL_RUNS:
            del self._runs[0]
        numbers = np.empty(len(hashes), np.int64)
        numbers[order] = in_order
        return numbers
