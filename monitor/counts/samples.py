"""The posts that a batch offers to the store's samples."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ..pipeline import tally
from ..pipeline.buckets import SAMPLING
from ..pipeline.identity import withdrawal_keys
from .connection import PREFIX, Connection

POST_PREFIXES = {width_s: f"{PREFIX}post:{width_s}:" for width_s in SAMPLING}

VERDICT = ("label", "score")  # What differs between the topics that share a post.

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
    row = pl.int_range(pl.len()).alias("row")
    ranks = pl.concat(
        posts.select(row, "topic", tally.bucket_start(width_s), "hash", width_s=pl.lit(width_s, pl.Int64))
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
    chosen = tally.sample(posts[hopeful["row"]].hstack(hopeful["width_s", "start_s"]), _SAMPLE, _LARGEST)
    chosen = chosen.sort("hash")
    offered = chosen.select(
        *_SAMPLE,
        hash=_hex(chosen["hash"]),
        post=pl.struct(tally.EXAMPLE_COLUMNS).struct.json_encode(),
        verdict=pl.struct(VERDICT).struct.json_encode(),
        withdrawn_by=withdrawn_by(chosen),
    )
    by_sample = samples.join(offered.group_by(_SAMPLE).agg(pl.all()), _SAMPLE)
    return by_sample.select(
        "key", "expires_at_s", "size", "post_prefix", "topic", *offered.columns[3:]
    ).rows()


def withdrawn_by(posts: pl.DataFrame) -> pl.Series:
    """For each post, the keys of the delete notices that would withdraw it, other than its own hash."""
    keys = withdrawal_keys(posts)
    if "hash" in posts.columns:
        keys = keys.with_columns(pl.when(pl.col("post_key") != posts["hash"]).then("post_key"))
    return pl.select(pl.concat_list(map(_hex, keys)).list.drop_nulls()).to_series()


def deletes(items: pl.DataFrame) -> list[str]:
    """The keys of a batch's delete notices."""
    notices = items.filter("deletes")
    if notices.is_empty():
        return []
    return _hex(withdrawal_keys(notices).select(pl.coalesce(pl.all())).to_series()).drop_nulls().to_list()


def _hex(hashes: pl.Series) -> pl.Series:
    return pl.Series([None if value is None else f"{value:016x}" for value in hashes], dtype=pl.String)


def _samples(ranks: pl.DataFrame) -> pl.DataFrame:
    samples = ranks.select(_SAMPLE).unique().join(_WIDTHS, "width_s")
    return samples.select(
        *_SAMPLE,
        pl.format(PREFIX + "sample:{}:{}:{}", "width_s", "start_s", "topic").alias("key"),
        pl.sum_horizontal("start_s", "width_s", "retention_s").alias("expires_at_s"),
        "size",
        "post_prefix",
    )
