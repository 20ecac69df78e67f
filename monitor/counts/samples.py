"""The posts that a batch offers to the store's samples."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ..pipeline import tally
from ..pipeline.buckets import SAMPLING
from .connection import PREFIX, Connection

HEX_HASH = pl.col("hash").map_batches(
    lambda hashes: pl.Series([f"{value:016x}" for value in hashes], dtype=pl.String), pl.String
)

POST_PREFIXES = {width_s: f"{PREFIX}post:{width_s}:" for width_s in SAMPLING}

_SAMPLE = ("width_s", "topic", "start_s")
_WIDTHS = pl.DataFrame(
    [(width_s, each.posts, each.retention_s, POST_PREFIXES[width_s]) for width_s, each in SAMPLING.items()],
    schema=["width_s", "size", "retention_s", "post_prefix"],
    orient="row",
)
_LARGEST = max(each.posts for each in SAMPLING.values())


def offers(connection: Connection, posts: pl.DataFrame, now_s: float) -> Sequence[Any]:
    """Only posts that could enter a sample, which on a busy topic are very few.

    A sample's ceiling only falls, so one that another worker has since lowered does no harm.
    """
    place = pl.int_range(pl.len()).alias("place")
    ranks = pl.concat(
        posts.select(place, "topic", tally.bucket_start(width_s), "hash", width_s=pl.lit(width_s, pl.Int64))
        for width_s in SAMPLING
    )
    samples = _samples(ranks).filter(pl.col("expires_at_s") > now_s)
    if samples.is_empty():
        return []
    reply = connection.run("ceilings", msgspec.msgpack.encode(samples.select("key", "size").rows()))
    ceilings = samples.select(_SAMPLE).with_columns(
        ceiling=np.frombuffer(bytes.fromhex(reply), ">u8").astype(np.uint64)
    )
    hopeful = ranks.join(ceilings, _SAMPLE).filter(pl.col("hash") <= pl.col("ceiling"))
    chosen = tally.sample(posts[hopeful["place"]].hstack(hopeful["width_s", "start_s"]), _SAMPLE, _LARGEST)
    post = pl.struct(tally.EXAMPLE_COLUMNS).struct.json_encode().alias("post")
    offered = chosen.sort("hash").select(*_SAMPLE, HEX_HASH, post).group_by(_SAMPLE).agg("hash", "post")
    return samples.join(offered, _SAMPLE).drop(_SAMPLE).rows()


def _samples(ranks: pl.DataFrame) -> pl.DataFrame:
    samples = ranks.select(_SAMPLE).unique().join(_WIDTHS, "width_s")
    return samples.select(
        *_SAMPLE,
        pl.format(PREFIX + "sample:{}:{}:{}", "width_s", "start_s", "topic").alias("key"),
        pl.sum_horizontal("start_s", "width_s", "retention_s").alias("expires_at_s"),
        "size",
        "post_prefix",
    )
