"""Make source and id tell one post from another, where the file does not."""

from collections.abc import Iterator

import polars as pl
import xxhash

from ..items import SOURCE_NAME
from ..platforms import twitter

# A file is known by its first few items, so a log keeps its ids as it grows, or is renamed or compressed.
_FINGERPRINT_ITEMS = 3
_TWITTER_EPOCH_MS = 1_288_834_974_657
_DAY_MS = 86_400_000


def identified(frames: Iterator[pl.DataFrame], *, is_table: bool, salt: str) -> Iterator[pl.DataFrame]:
    """A post with no id gets `file-position-content`. A bare id keeps its value and gets `source#content`.

    An id is bare unless a format or a JSON `source` vouches for it: tables everywhere number their rows 1, 2,
    3, and spreadsheets round long ids. With the content beside it, it still finds a post in two exports.
    """
    post_id, source, content = pl.col("id"), pl.col("source"), pl.col("content")
    is_item = pl.col("dropped").ne_missing("not_a_post")
    is_bare = is_item & post_id.is_not_null() & (source.is_null() | is_table)
    # A tweet's id holds the time of the tweet, which no other id does by chance.
    id_time_ms = post_id.cast(pl.Int64, strict=False) // 2**22 + _TWITTER_EPOCH_MS
    is_tweet = (id_time_ms - pl.col("created_at_ms")).abs() < _DAY_MS
    is_tweet &= (post_id.str.len_bytes() >= 16) & ~post_id.str.ends_with("000")
    new_source = (
        pl.when(is_bare & is_tweet)
        .then(pl.lit(twitter.SOURCE))
        .when(is_bare)
        .then(SOURCE_NAME.fill_null("file") + "#" + content)
        .when("deletes")
        .then(source.fill_null("file"))
        .otherwise(source)
    )
    fingerprint, passed = None, 0
    for frame in frames:
        if fingerprint is None and len(frame):
            opening = "".join(_content_hashes(frame.head(_FINGERPRINT_ITEMS)))
            fingerprint = xxhash.xxh3_64_hexdigest(f"{salt}{opening}".encode())[:12]
        if is_table or frame["id"].has_nulls() or frame["source"].has_nulls():
            made_id = pl.format(f"{fingerprint}-{{}}-{{}}", pl.int_range(pl.len()) + passed + 1, content)
            frame = frame.with_columns(content=_content_hashes(frame)).with_columns(
                id=post_id.fill_null(pl.when(is_item).then(made_id)), source=new_source
            )
        passed += len(frame)
        yield frame.drop("content", strict=False)


def _content_hashes(frame: pl.DataFrame) -> pl.Series:
    content = frame.select(
        pl.concat_str("created_at_ms", "text", separator=" ", ignore_nulls=True).cast(pl.Binary)
    )
    return pl.Series(list(map(xxhash.xxh32_hexdigest, content.to_series().to_list())), dtype=pl.String)
