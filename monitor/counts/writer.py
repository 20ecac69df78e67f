"""Writes to the store. Each batch is one call, which applies all of it or none."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...errors import MoodwireError
from ...ingest.demo.stream import SOURCE as DEMO_SOURCE
from ...ingest.progress import Progress
from ..pipeline import tally
from ..pipeline.buckets import FINEST_S, RETENTION_S
from ..pipeline.schemas import CELL, HAS_ID, IS_POST
from .connection import FORMAT, PREFIX, Connection
from .layout import CELL_FIELD, TopicSet
from .samples import HEX_HASH, POST_PREFIXES, offers

# A post is recognised until at least this many other ids have followed it. Redis holds up to twice as many.
ID_HORIZON = 1_000_000
ANY_MODEL = "*"


class StaleWrite(Exception):
    """The store's positions, topics or model are not those that the batch was made with."""


@dataclass
class AlreadyCounted(Exception):
    """Some of the batch's posts were counted before."""

    hashes: pl.Series


class StoreWriter:
    def __init__(
        self, connection: Connection, model: str, *, replaces: str = "", id_horizon: int = ID_HORIZON
    ) -> None:
        self._connection = connection
        self._model, self._replaces = model, replaces
        self._id_horizon = id_horizon

    def join(self, offered: TopicSet) -> TopicSet:
        """The topics to count with: `offered`, unless a later configuration is stored."""
        self._connection.check()
        model, topics = self._connection.run(
            "join", FORMAT, self._model, self._replaces, msgspec.json.encode(offered)
        )
        if model != self._model:
            raise MoodwireError(
                f"the store is counted with model {model} and this worker has {self._model}: give it the "
                f"same --model, or change over by starting it with --replace-model {model}"
            )
        try:
            return msgspec.json.decode(topics or "", type=TopicSet)
        except msgspec.DecodeError:
            raise self._connection.damaged() from None

    def positions(self) -> dict[str, str]:
        with self._connection.client() as client:
            return client.hgetall(PREFIX + "positions")

    def apply(
        self,
        items: pl.DataFrame,
        matches: pl.DataFrame,
        progress: Progress,
        topics: TopicSet,
        *,
        now_s: float,
    ) -> Counter[str]:
        """Adds placed items and their matches, and returns their books. A refusal writes nothing."""
        books = tally.books(items)
        posts = tally.counted(items, matches)
        buckets = _buckets(posts, now_s)
        totals = books + Counter(f"gaps:{gap.reason}" for gap in progress.gaps)
        for gap in progress.gaps:
            totals[f"missed:{gap.reason}"] += gap.records or 0
        batch = {
            "model": self._model,
            "topics_at_ms": topics.configured_at_ms,
            "moves": progress.moves,
            "inputs": msgspec.json.encode(progress.inputs).decode(),
            "gaps": [msgspec.json.encode(gap).decode() for gap in progress.gaps],
            "first_post_ms": items.filter(IS_POST)["time_ms"].min(),
            "has_demo_posts": (items["source"] == DEMO_SOURCE).any(),
            "id_horizon": self._id_horizon,
            "counts": [
                (PREFIX + "totals", 0, list(totals), list(totals.values())),
                *_increments(_topic_totals(posts)),
                *_increments(buckets.with_columns(name="bucket:" + pl.col("name"))),
            ],
            "versions": buckets.select(PREFIX + "version:" + pl.col("name"), "expires_at_s").unique().rows(),
            "token": secrets.token_hex(6),
            "samples": offers(self._connection, posts, now_s),
            "deletes": items.filter("deletes").select(HEX_HASH).to_series().to_list(),
            "post_prefixes": list(POST_PREFIXES.values()),
            "now_s": int(now_s),
        }
        ids = items.select(pl.col("hash").filter(HAS_ID)).to_series()
        reply = self._connection.run(
            "apply", msgspec.msgpack.encode(batch), ids.to_numpy().astype(">u8").tobytes()
        )
        if reply == "stale":
            raise StaleWrite
        if reply != "applied":
            raise AlreadyCounted(ids[np.array(reply)])
        return books


def _buckets(posts: pl.DataFrame, now_s: float) -> pl.DataFrame:
    finest, start_s = tally.cells(posts, FINEST_S), pl.col("start_s")
    return pl.concat(
        tally.regroup(finest, start_s // width_s * width_s).with_columns(
            name=f"{width_s}:" + start_s.cast(pl.String), expires_at_s=start_s + width_s + retention_s
        )
        for width_s, retention_s in RETENTION_S.items()
    ).filter(pl.col("expires_at_s") > now_s)


def _topic_totals(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.group_by("topic", *CELL).len("posts").with_columns(name=pl.lit("totals"), expires_at_s=0)


def _increments(cells: pl.DataFrame) -> Sequence[tuple[Any, ...]]:
    key = pl.format(PREFIX + "{}:{}", "name", "topic").alias("key")
    fields = cells.select(key, "expires_at_s", CELL_FIELD, "posts")
    return fields.group_by("key", "expires_at_s").agg("field", "posts").rows()
