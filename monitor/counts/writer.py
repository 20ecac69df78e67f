"""Writes to the store. Each batch is one call, which applies all of it or none."""

import secrets
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...errors import MoodwireError
from ...ingest.items import DEMO_SOURCE, SourceState
from ...ingest.progress import Gap, Progress
from ..pipeline import tally
from ..pipeline.buckets import FINEST_S, HOUR_S, MAX_AGE_S, RETENTION_S
from ..pipeline.coverage import Coverage
from ..pipeline.schemas import CELL, HAS_ID, IS_POST, drop
from . import format1, samples, voices
from .connection import PREFIX, Connection, StaleWrite
from .ids import ID_HORIZON, Hashes, IdLog, packed
from .layout import CELL_FIELD, Trouble
from .plan import META, Configuration, Plan, update_plan

ANY_MODEL = "*"

_BUCKET = ("width_s", "start_s")


@dataclass
class AlreadyCounted(Exception):
    """Another writer has just counted some of the batch's posts."""

    hashes: Hashes


class StoreWriter:
    """For one thread."""

    def __init__(
        self,
        connection: Connection,
        model: str,
        *,
        replaces: str = "",
        id_horizon: int = ID_HORIZON,
    ) -> None:
        self.connection = connection
        self._model, self._replaces = model, replaces
        self._ids = IdLog(connection, id_horizon)
        self._knows_sources = False

    def join(self, offered: Configuration, now_ms: int) -> Plan:
        """The plan to count with, which has `offered` unless a later configuration is stored."""

        def joined(plan: Plan, since_ms: int) -> Plan:
            if plan.model not in (None, self._model) and self._replaces not in (plan.model, ANY_MODEL):
                raise MoodwireError(
                    f"the store is counted with model {plan.model} and this worker has {self._model}: give "
                    f"it the same --model, or change over by starting it with --replace-model {plan.model}"
                )
            return plan.with_model(self._model, now_ms).configured(offered, since_ms)

        self.connection.check()
        plan = update_plan(self.connection, joined, now_ms)
        format1.finish(self.connection, self._ids, now_ms)
        return plan

    def positions(self) -> dict[str, str]:
        with self.connection.client() as client:
            return client.hgetall(PREFIX + "positions")

    def name_inputs(self, names: Mapping[str, str], *, resumed: Collection[str]) -> dict[str, int]:
        """Begins a run of the only writer. Returns the time up to which each input has ever been read.

        Only the `resumed` inputs will be sent what they missed since the last run. For the rest it is a gap.
        """
        with self.connection.client() as client:
            untils_ms = {key: int(time_ms) for key, time_ms in client.hgetall(PREFIX + "progress").items()}
            broken = {k: int(ms) for k, ms in client.hgetall(PREFIX + "followed").items() if k not in resumed}
            spans = Coverage.of((ms // 1000, untils_ms[key] // 1000 + 1) for key, ms in broken.items())
            update_plan(self.connection, lambda plan, _: replace(plan, followed=plan.followed | spans), 0)
            commands = client.pipeline().delete(PREFIX + "states")
            commands.hset(PREFIX + "states", mapping=dict.fromkeys(names, SourceState.CATCHING_UP.value))
            for key in broken:
                commands.hdel(PREFIX + "followed", key)
            inputs, named = msgspec.json.encode(list(names)), msgspec.json.encode(names)
            commands.hset(META, mapping={"inputs": inputs, "input_names": named}).execute()
        self._knows_sources = True
        return untils_ms

    def counted(self) -> tuple[int, int]:
        """How many posts were counted, and how many of them would still be known if they came again."""
        with self.connection.client() as client:
            return int(client.hget(PREFIX + "totals", "counted") or 0), self._ids.size()

    def without_duplicates(self, items: pl.DataFrame) -> pl.DataFrame:
        """Drops the posts that were counted before."""
        hashes = _ids(items)
        return as_duplicates(items, self._ids.known(hashes)) if len(hashes) else items

    def apply(
        self, items: pl.DataFrame, matches: pl.DataFrame, progress: Progress, revision: str, *, now_s: float
    ) -> Counter[str]:
        """Adds items from `without_duplicates`, and returns their books. A refusal writes nothing."""
        books, posts = tally.books(items), tally.counted(items, matches)
        totals = books + Counter(f"gaps:{gap.reason}" for gap in progress.gaps)
        for gap in progress.gaps:
            totals[f"missed:{gap.reason}"] += gap.records or 0
        meta: dict[str, str | int] = {}
        if progress.inputs:
            meta["inputs"] = msgspec.json.encode(progress.inputs).decode()
        if books["counted"]:
            meta["last_counted_ms"] = int(now_s * 1000)
        if (items["source"] == DEMO_SOURCE).any():
            meta["demo"] = 1
        times = items.select("time_ms", "arrived_at_ms", "dropped")
        times = times.filter(IS_POST & (pl.col("time_ms") > (now_s - MAX_AGE_S - HOUR_S) * 1000))
        added, signatures = self._additions(posts, now_s) if len(posts) else (None, b"")
        batch = {
            "revision": revision,
            "version": secrets.token_hex(6),
            "moves": progress.moves,
            "knows_sources": self._knows_sources,
            "hours": tally.posted_hours(times),
            "gaps": [msgspec.json.encode(self._with_start(gap)).decode() for gap in progress.gaps],
            "meta": meta,
            "first_post_ms": times["time_ms"].min(),
            "books": totals,
            "posts": added,
            "deletes": samples.deletes(items),
            "post_prefixes": list(samples.POST_PREFIXES.values()),
            "now_s": int(now_s),
        }
        self._send(msgspec.msgpack.encode(batch), signatures, items, progress)
        return books

    def report(self, process: str, *, is_overruled: bool, topics_error: str | None) -> None:
        """Tells the status what is wrong with a process's topics. It has to be repeated while it lasts."""
        with self.connection.client() as client:
            if is_overruled or topics_error:
                trouble = msgspec.json.encode(Trouble(client.time()[0], is_overruled, topics_error))
                commands = client.pipeline().hset(PREFIX + "troubles", process, trouble)
                commands.expire(PREFIX + "troubles", Trouble.LASTS_S).execute()
            else:
                client.hdel(PREFIX + "troubles", process)

    def _additions(self, posts: pl.DataFrame, now_s: float) -> tuple[dict[str, Any], bytes]:
        voice_logs, signatures = voices.appends(posts, now_s)
        finest = tally.cells(posts, FINEST_S)
        lifetime = finest.group_by("topic", *CELL).agg(pl.col("posts").sum())
        offers = samples.offers(self.connection, posts, now_s)
        return additions(bucket_cells(finest, now_s), lifetime, offers, voice_logs), signatures

    def _send(self, batch: bytes, signatures: bytes, items: pl.DataFrame, progress: Progress) -> None:
        hashes, reply = _ids(items), "behind"
        read_until_ms = self._read_until_ms(progress.inputs) if len(hashes) else 0
        while reply == "behind":  # Another writer added ids between the two calls below.
            addition = None
            if len(hashes):
                if len(fresh := self._ids.catch_up()) and len(both := np.intersect1d(fresh, hashes, True)):
                    raise AlreadyCounted(both)
                arrivals = items["arrived_at_ms"].to_numpy()
                addition = self._ids.addition(
                    hashes, (int(arrivals.min()), int(arrivals.max())), read_until_ms
                )
            reply = self.connection.run(
                "apply", batch, msgspec.msgpack.encode(addition), packed(hashes), signatures
            )
            if reply == "applied" and addition:
                self._ids.added(addition, hashes)
        if reply == "stale":
            raise StaleWrite

    def _read_until_ms(self, inputs: Sequence[str]) -> int:
        with self.connection.client() as client:
            untils_ms: list[str | None] = client.hmget(PREFIX + "progress", inputs) if inputs else [None]
        return min(int(time_ms or 0) for time_ms in untils_ms)

    def _with_start(self, gap: Gap) -> Gap:
        """A loss reaches back to where its input had been read to."""
        if gap.since_ms is not None:
            return gap
        with self.connection.client() as client:
            untils_ms: dict[str, str] = client.hgetall(PREFIX + "progress")
        read_ms = int(untils_ms.get(gap.key) or min(map(int, untils_ms.values()), default=0))
        since_ms = 0 if gap.reason == "expired_before_start" else min(read_ms, gap.until_ms)
        return msgspec.structs.replace(gap, since_ms=since_ms)


def as_duplicates(items: pl.DataFrame, hashes: Hashes) -> pl.DataFrame:
    if not len(hashes):
        return items
    return drop(items, HAS_ID & pl.col("hash").is_in(pl.Series(hashes).implode()), "duplicate")


def bucket_cells(finest: pl.DataFrame, now_s: float) -> pl.DataFrame:
    """The cells of the finest buckets again at every `width_s`, in all the buckets that are still kept."""
    start_s = pl.col("start_s")
    return pl.concat(
        tally.regroup(
            finest.filter(start_s // width_s * width_s + width_s + retention_s > now_s),
            start_s // width_s * width_s,
        ).with_columns(width_s=pl.lit(width_s, pl.Int64))
        for width_s, retention_s in RETENTION_S.items()
    )


def additions(
    cells: pl.DataFrame, lifetime: pl.DataFrame, offers: Sequence[Any], voice_logs: Mapping[str, Any]
) -> dict[str, Any]:
    """What `add_posts` in posts.lua takes, to add `bucket_cells` and the topics' `lifetime` cells."""
    # Amounts go as text, which Redis would otherwise print from Lua's floating-point numbers.
    increments = CELL_FIELD, pl.col("posts").cast(pl.String)
    totals = lifetime.select("topic", *increments).group_by("topic").agg(pl.all())
    hashes = cells.select(*_BUCKET, "topic", *increments).group_by(*_BUCKET, "topic").agg(pl.all())
    retention_s = pl.col("width_s").replace_strict(RETENTION_S, return_dtype=pl.Int64)
    hashes = hashes.with_columns(expires_at_s=pl.sum_horizontal(*_BUCKET, retention_s))
    bucket_key = pl.format(PREFIX + "bucket:{}:{}:{}", *_BUCKET, "topic")
    version_key = pl.format(PREFIX + "version:{}:{}", *_BUCKET)
    return {
        "counts": [
            *totals.select(pl.format(PREFIX + "totals:{}", "topic"), "field", "posts").rows(),
            *hashes.select(bucket_key, "field", "posts", "expires_at_s").rows(),
        ],
        "buckets": hashes.unique(_BUCKET).select(version_key, "expires_at_s").rows(),
        "version": secrets.token_hex(6),
        "samples": offers,
        "voices": voice_logs,
    }


def _ids(items: pl.DataFrame) -> Hashes:
    return items.select(pl.col("hash").filter(HAS_ID)).to_series().to_numpy()
