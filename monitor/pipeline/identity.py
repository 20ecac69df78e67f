"""When an item counts, and what tells it from every other."""

import numpy as np
import polars as pl
from xxhash import xxh3_64_digest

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
    # Stored, so it must never change: polars' own hash differs between its releases.
    digests = b"".join(map(xxh3_64_digest, identities.to_series().fill_null("").cast(pl.Binary).to_list()))
    return items.with_columns(
        time_ms=time_ms,
        undated=created.is_null(),
        future=future,
        hash=pl.Series(np.frombuffer(digests, ">u8").astype(np.uint64)),
    )
