"""When an item counts, and what tells it from every other."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from ...ingest.items import SOURCE_NAME
from .buckets import MAX_AGE_S
from .schemas import HAS_ID, drop

# Clocks differ. A post dated further ahead of its arrival than this is from the future.
CLOCK_SKEW_MS = 60_000


def timed(items: pl.DataFrame) -> pl.DataFrame:
    """Adds what follows from an item and its `arrived_at_ms` alone, so that a rebuild decides the same.

    `time_ms` is when a post counts; `undated` and `future` say that this is its arrival. `hash` stands for
    its source and id or, where it has none, for its text and time.
    """
    created, arrived = pl.col("created_at_ms"), pl.col("arrived_at_ms")
    future = (created > arrived + CLOCK_SKEW_MS).fill_null(False)
    time_ms = pl.when(future).then(arrived).otherwise(created).fill_null(arrived)
    identity = pl.col("id")
    if items["id"].has_nulls():
        identity = identity.fill_null(pl.concat_str(time_ms, "text", separator="\0"))
    identities = items.select(pl.concat_str(pl.col("source").fill_null(""), identity, separator="\0"))
    return items.with_columns(
        time_ms=time_ms, undated=created.is_null(), future=future, hash=_hashes(identities.to_series())
    )


def admitted(items: pl.DataFrame) -> pl.DataFrame:
    """`timed`, with the drops that need no memory of other batches: `too_old`, and its own `duplicate`s.

    Two posts are the same if both have an id and they have the same `hash`. The first one read stands.
    """
    items = drop(timed(items), pl.col("time_ms") < pl.col("arrived_at_ms") - MAX_AGE_S * 1000, "too_old")
    if np.diff(np.sort(items["hash"].to_numpy())).all():  # Far quicker than finding the first of each.
        return items
    return drop(items, HAS_ID & ~pl.when(HAS_ID).then("hash").is_first_distinct(), "duplicate")


def withdrawal_keys(items: pl.DataFrame) -> pl.DataFrame:
    """`post_key` and `account_key`: hashes by which a delete notice finds posts. Null with no id, or author.

    A notice withdraws the posts with its `post_key` or, if it has none, those with its `account_key`.
    """
    source = SOURCE_NAME.fill_null("")
    names = items.select(post_key=source + "\0" + pl.col("id"), account_key=source + "\1" + pl.col("author"))
    return names.select(pl.when(name.is_not_null()).then(_hashes(name)).alias(name.name) for name in names)


def notice_keys(items: pl.DataFrame) -> pl.Series:
    """The one of its `withdrawal_keys` by which each delete notice among the items finds posts."""
    return withdrawal_keys(items.filter("deletes")).select(pl.coalesce(pl.all())).to_series().drop_nulls()


def is_withdrawn(posts: pl.DataFrame, sorted_notice_keys: NDArray[np.uint64]) -> pl.Series:
    if not len(sorted_notice_keys):
        return pl.repeat(False, len(posts), eager=True)
    by_id, by_account = (
        among(keys.fill_null(0).to_numpy(), sorted_notice_keys) for keys in withdrawal_keys(posts)
    )
    return pl.Series(by_id | by_account)


def among(values: NDArray[np.integer], ordered: NDArray[np.integer]) -> NDArray[np.bool_]:
    """`isin` for a sorted array: a binary search, with no table to build each time."""
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


def _hashes(texts: pl.Series) -> pl.Series:
    # Stored, so it must never change: polars' own hash differs between its releases.
    digests = b"".join(map(xxh3_64_digest, texts.fill_null("").cast(pl.Binary).to_list()))
    return pl.Series(np.frombuffer(digests, ">u8").astype(np.uint64))
