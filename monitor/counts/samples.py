"""The posts that a batch offers to the store's samples, and the notices that take posts out of them.

A sample is a bucket's posts of lowest hash. That is uniform, and the same in any order of arrival.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ..pipeline import tally
from ..pipeline.buckets import SAMPLING
from ..pipeline.identity import notice_keys, withdrawal_keys
from .connection import PREFIX, Connection

POST_PREFIXES = {width_s: f"{PREFIX}post:{width_s}:" for width_s in SAMPLING}

VERDICT = ("label", "score")  # What differs between the topics that share a post.


def offers(connection: Connection, posts: pl.DataFrame, now_s: float) -> Sequence[Any]:
    """Only posts that could enter a sample, which on a busy topic are very few.

    A sample's ceiling only falls, so one that another worker has since lowered does no harm.
    """
    ranks = _lowest_hashes(posts, now_s)
    if ranks.is_empty():
        return []
    key = pl.format(PREFIX + "sample:{}:{}:{}", "width_s", "start_s", "topic")
    samples = ranks.select(key.alias("key"), "expires_at_s", "size", "post_prefix", "topic")
    reply = connection.run("ceilings", msgspec.msgpack.encode(samples.select("key", "size").rows()))
    ceilings = np.frombuffer(bytes.fromhex(reply), ">u8").astype(np.uint64)
    hopeful = ranks.select("row", ceiling=ceilings).with_row_index("sample").explode("row")
    hopeful = hopeful.with_columns(posts["hash"][hopeful["row"]]).filter(pl.col("hash") <= pl.col("ceiling"))
    if hopeful.is_empty():
        return []
    hopeful = hopeful.sort("hash")
    chosen = tally.as_examples(posts[hopeful["row"]])
    offered = chosen.select(
        hopeful["sample"],
        hash=_hex(chosen["hash"]),
        post=pl.struct(tally.EXAMPLE_COLUMNS).struct.json_encode(),
        verdict=pl.struct(VERDICT).struct.json_encode(),
        withdrawn_by=withdrawn_by(chosen),
    )
    offered = offered.group_by("sample").agg(pl.all())
    return samples[offered["sample"]].hstack(offered.drop("sample")).rows()


def _lowest_hashes(posts: pl.DataFrame, now_s: float) -> pl.DataFrame:
    """For each sample that is still kept, the `row`s of its lowest posts. Reposts are never sampled."""
    ranks = (
        posts.lazy()
        .select("topic", "time_ms", "hash", "repost")
        .with_row_index("row")
        .filter(~pl.col("repost"))
    )
    return pl.concat(
        ranks.group_by("topic", tally.bucket_start(width_s))
        .agg(pl.col("row").bottom_k_by("hash", sampling.posts))
        .with_columns(
            width_s=width_s,
            expires_at_s=pl.col("start_s") + width_s + sampling.retention_s,
            size=sampling.posts,
            post_prefix=pl.lit(POST_PREFIXES[width_s]),
        )
        .filter(pl.col("expires_at_s") > now_s)
        for width_s, sampling in SAMPLING.items()
    ).collect()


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
    return _hex(notice_keys(notices)).to_list()


def _hex(hashes: pl.Series) -> pl.Series:
    return pl.Series(
        [None if value is None else f"{value:016x}" for value in hashes.to_list()], dtype=pl.String
    )
