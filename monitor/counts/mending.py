"""Brings a span of some topics' counts into line with a recount, while live counting goes on.

A snapshot takes the stored cells and the positions at one moment. The recount gives the posts before those
positions, and the difference is added. Additions commute, so what was counted live meanwhile stays.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import polars as pl

from ..pipeline import tally
from ..pipeline.buckets import FINEST_S, HOUR_S, RETENTION_S, starts_s
from ..pipeline.coverage import Coverage
from ..pipeline.schemas import CELL, CLASS
from . import samples, voices
from .connection import PREFIX, Connection, StaleWrite
from .plan import META, PLAN, Plan, Recounted, new_meta
from .reader import parse_cells
from .writer import additions, bucket_cells

_PROGRESS_LASTS_S = 60
_BUCKET_CELL = ("topic", "width_s", "start_s", *CELL)
# All that is held of each post until the end: what tells copies from voices.
_VOICED = pl.Schema(
    {
        "topic": pl.String,
        "time_ms": pl.Int64,
        "label": CLASS,
        "author": pl.String,
        "fingerprint": pl.UInt64,
        "repost": pl.Boolean,
    }
)


@dataclass(frozen=True)
class Before:
    """Whole hours of some topics, as they were stored when the inputs had been read up to `positions`."""

    keys: tuple[str, ...]
    start_s: int
    end_s: int
    positions: dict[str, str]
    at_s: float
    plan: Plan
    plan_version: str
    cells: pl.DataFrame
    voice_log_sizes: dict[tuple[int, str], int]

    @property
    def model(self) -> str | None:
        return self.plan.model


class Mender:
    def __init__(self, connection: Connection, clock: Callable[[], float] = time.time) -> None:
        self._connection, self._clock = connection, clock

    def snapshot(self, keys: Sequence[str], start_s: int, end_s: int) -> Before:
        """Raises StaleWrite if one of the topics is no longer counted."""
        now_s = self._clock()
        buckets = [
            (width_s, bucket_s)
            for width_s, retention_s in RETENTION_S.items()
            # No bucket starts later than the next hour: a post's time is never far ahead of its arrival.
            for bucket_s in starts_s(max(start_s, now_s - retention_s), min(end_s, now_s + HOUR_S), width_s)
        ]
        names = [f"bucket:{width_s}:{bucket_s}" for width_s, bucket_s in buckets]
        logs = [(hour_s, key) for width_s, hour_s in buckets if width_s == HOUR_S for key in keys]
        with self._connection.client() as client:
            commands = client.pipeline().hgetall(PREFIX + "positions").hget(META, "plan_version").get(PLAN)
            self._connection.run("buckets", *map(msgspec.json.encode, (names, keys)), within=commands)
            voices.log_sizes(commands, logs)
            positions, plan_version, stored_plan, csv, *sizes = commands.execute()
        plan = msgspec.json.decode(stored_plan or "{}", type=Plan)
        if not {topic.key for topic in plan.topics} >= set(keys):
            raise StaleWrite
        cells = parse_cells(csv, keys)
        cells = cells.hstack(
            pl.DataFrame(buckets, {"width_s": pl.Int64, "start_s": pl.Int64}, orient="row")[cells["name"]]
        )
        log_sizes = dict(zip(logs, sizes, strict=True))
        return Before(tuple(keys), start_s, end_s, positions, now_s, plan, plan_version, cells, log_sizes)

    def mend(self, before: Before, posts: Iterable[pl.DataFrame], covered: Coverage) -> None:
        """`posts` are all the counted posts of those hours before those positions. `covered` is now whole.

        Raises StaleWrite if the plan has changed since the snapshot, as any other mend changes it.
        """
        topic = pl.col("topic").cast(pl.String).cast(pl.Enum(before.keys))
        first_s = min((hour_s for hour_s, _ in before.voice_log_sizes), default=before.end_s)
        in_span = pl.col("time_ms").is_between(first_s * 1000, before.end_s * 1000, "left")
        parts = [before.cells.select(*_BUCKET_CELL, -pl.col("posts"))]
        voiced, offers = [_VOICED.to_frame().with_columns(topic)], list[Any]()
        for some in (frame.filter(in_span).with_columns(topic) for frame in posts):
            parts.append(
                bucket_cells(tally.cells(some, FINEST_S), before.at_s).select(*_BUCKET_CELL, "posts")
            )
            voiced.append(some.select(_VOICED.names()))
            offers += samples.offers(self._connection, some, before.at_s)
        cells = _summed(pl.concat(parts), _BUCKET_CELL)
        lifetime = _summed(cells.filter(width_s=HOUR_S), ("topic", *CELL))
        logs, signatures = voices.appends(pl.concat(voiced), before.at_s, replacing=before.voice_log_sizes)

        # Later time is left out, or a loss in the rest of this hour would pass for mended.
        covered = covered.within(before.start_s, min(before.end_s, int(before.at_s) + 1))
        old = {key: before.plan.recounted.get(key, Recounted()) for key in before.keys}
        new = {
            key: Recounted(spans.ever | covered, spans.by_this_model | covered) for key, spans in old.items()
        }
        plan = replace(before.plan, recounted=before.plan.recounted | new)
        mend = {
            "plan_version": before.plan_version,
            "meta": new_meta(plan),
            "posts": additions(cells, lifetime, offers, logs),
        }
        reply = self._connection.run(
            "mend", msgspec.msgpack.encode(mend), msgspec.json.encode(plan), signatures
        )
        if reply == "stale":
            raise StaleWrite

    def report(self, shares_done: Mapping[str, float]) -> None:
        """Shows in the status, by topic key, how far the running recounts are."""
        with self._connection.client() as client:
            client.set(PREFIX + "recounts", msgspec.json.encode(shares_done), ex=_PROGRESS_LASTS_S)


def _summed(cells: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    return cells.group_by(by).agg(pl.col("posts").sum()).filter(pl.col("posts") != 0)
