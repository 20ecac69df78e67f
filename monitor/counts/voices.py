"""What the store keeps to tell copies from voices.

A write only appends each match's signature to a log for its topic and hour, which costs Redis no work for
each post. Readers apply the rule to the whole log, so the order of arrival cannot matter. Once no more posts
are expected, a log is settled: only its counts of copies are kept.
"""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ..pipeline import copies
from ..pipeline.buckets import HOUR_S, MINUTE_S, RETENTION_S, floor_s
from ..pipeline.copies import COPIES_SCHEMA, SIGNATURE
from ..pipeline.schemas import CLASS, CLASSES
from .connection import PREFIX, Connection

# A backlog brings an old hour's posts over some time, one partition after another.
_OPEN_FOR_A_BACKLOG_S = 6 * HOUR_S
_HOURS_SETTLED_AT_ONCE = 24
_VERSIONS = PREFIX + "voices:versions"
_LABELS = pl.Series("label", CLASSES, CLASS)

LUA = files("moodwire.monitor.counts").joinpath("voices.lua").read_text("utf-8")


def appends(
    posts: pl.DataFrame, now_s: float, *, replacing: Mapping[tuple[int, str], int] | None = None
) -> tuple[dict[str, Any], bytes]:
    """What `add_voices` in voices.lua takes, for counted posts: which log gets which bytes, and the bytes.

    A recount gives the `log_sizes` that it began with, by hour and topic key: that much of each is replaced.
    """
    replacing = replacing or {}
    posts = posts.select("topic", "time_ms", "label", "author", "fingerprint", "repost")
    posts = posts.filter(~pl.col("repost"))
    groups = copies.topic_hours(posts)
    order = np.argsort(groups, kind="stable")
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    hours_s = (posts["time_ms"].gather(order[firsts]) // (HOUR_S * 1000) * HOUR_S).to_list()
    logs = zip(hours_s, posts["topic"].gather(order[firsts]).to_list(), strict=True)
    edges = pairwise((np.append(firsts, len(order)) * SIGNATURE.itemsize).tolist())
    by_hour: dict[int, list[tuple[str, int, int, int | None]]] = defaultdict(list)
    for (hour_s, key), span in (
        dict.fromkeys(replacing, (0, 0)) | dict(zip(logs, edges, strict=True))
    ).items():
        by_hour[hour_s].append((key, *span, replacing.get((hour_s, key))))
    plan = {
        "hours": [(hour_s, _due_s(hour_s, now_s), some) for hour_s, some in by_hour.items()],
        "signature_bytes": SIGNATURE.itemsize,
        "most_bytes": copies.MOST_POSTS_AN_HOUR * SIGNATURE.itemsize,
        "token": secrets.token_hex(6),
    }
    return plan, copies.signatures(posts).take(order).tobytes()


def log_sizes(commands: Any, logs: Sequence[tuple[int, str]]) -> None:
    """Queues in a Redis pipeline a question for the size of each hour's and topic key's log."""
    for hour_s, key in logs:
        commands.strlen(f"{PREFIX}voices:{hour_s}:{key}")


def settle(connection: Connection, now_s: float) -> None:
    """Settles the hours that are due. Any number of processes may do so at once."""
    with connection.client() as client:
        due = client.zrange(
            PREFIX + "voices:due", 0, int(now_s), byscore=True, offset=0, num=_HOURS_SETTLED_AT_ONCE
        )
    for hour_s in map(int, due):
        with connection.client() as client:
            version = client.hget(_VERSIONS, hour_s) or ""
        counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(CLASSES))
        totals = _read_hour(connection, hour_s).group_by("topic", "label").agg(pl.col("copies").sum())
        for key, label, count in totals.iter_rows():
            counts[key][CLASSES.index(label)] = count
        settled = msgspec.json.encode({key: " ".join(map(str, some)) for key, some in counts.items()})
        connection.run("voices_settle", hour_s, version, hour_s + HOUR_S + RETENTION_S[HOUR_S], settled)


class CopyCache:
    """The copies of some topics, reading only the hours that have changed. Threads may share it."""

    def __init__(self, connection: Connection, keys: Sequence[str]) -> None:
        self._connection, self._keys = connection, frozenset(keys)
        self._hours: dict[int, tuple[str, pl.DataFrame]] = {}

    def copies(self, buckets: Sequence[tuple[int, int]]) -> pl.DataFrame:
        """In `COPIES_SCHEMA`, for buckets of (width, start) in seconds that do not overlap."""
        hours_s = sorted({floor_s(start_s, HOUR_S) for _, start_s in buckets})
        with self._connection.client() as client:
            versions: list[str | None] = client.hmget(_VERSIONS, hours_s) if hours_s else []
        frames = [self._hour(*hour) for hour in zip(hours_s, versions, strict=True) if hour[1]]  # pyright: ignore[reportArgumentType]
        if not frames:
            return COPIES_SCHEMA.to_frame()
        starts_s, ends_s = np.array(sorted((start_s, start_s + width_s) for width_s, start_s in buckets)).T
        found = pl.concat(frames)
        times_s = found["start_s"].to_numpy()
        bucket = np.maximum(starts_s.searchsorted(times_s, "right") - 1, 0)
        inside = (starts_s[bucket] <= times_s) & (times_s < ends_s[bucket])
        found = found.with_columns(start_s=starts_s[bucket]).filter(inside)
        return found.group_by("topic", "start_s", "label").agg(pl.col("copies").sum())

    def forget(self, before_s: float) -> None:
        self._hours = {hour_s: held for hour_s, held in self._hours.copy().items() if hour_s >= before_s}

    def _hour(self, hour_s: int, version: str) -> pl.DataFrame:
        held = self._hours.get(hour_s)
        if held is None or held[0] != version:
            held = self._hours[hour_s] = version, _read_hour(self._connection, hour_s, self._keys)
        return held[1]


def _due_s(hour_s: int, now_s: float) -> int:
    """Not while the hour's minutes are kept: a settled hour cannot say in which minute its copies fell."""
    return max(hour_s + HOUR_S + RETENTION_S[MINUTE_S], int(now_s) + _OPEN_FOR_A_BACKLOG_S)


def _read_hour(connection: Connection, hour_s: int, keys: frozenset[str] | None = None) -> pl.DataFrame:
    """An hour's copies by the second, for these topics or for all. Settled ones stand at its start."""
    index = f"{PREFIX}voices:{hour_s}"
    with connection.client() as client:
        logged = [key for key in client.hkeys(index) if keys is None or key in keys]
        settled: dict[str, str] = client.hgetall(f"{PREFIX}copies:{hour_s}")
        names = [f"{index}:{key}" for key in logged]
        logs: list[bytes | None] = client.execute_command("MGET", *names, NEVER_DECODE=True) if names else []
        if None in logs:  # The hour was settled between those questions.
            logged, logs, settled = [], [], client.hgetall(f"{PREFIX}copies:{hour_s}")
    whole = [log if log and len(log) % SIGNATURE.itemsize == 0 else b"" for log in logs]
    signed = np.frombuffer(b"".join(whole), SIGNATURE)
    groups = np.repeat(np.arange(len(whole)), [len(log) // SIGNATURE.itemsize for log in whole] or 0)
    is_copy = copies.copied(signed, groups)
    seconds, labels = np.divmod(signed["moment"][is_copy].astype(np.int64), len(CLASSES))
    from_logs = (
        pl.DataFrame(
            {
                "topic": pl.Series(logged, dtype=pl.String)[groups[is_copy]],
                "start_s": hour_s + seconds,
                "label": _LABELS[labels],
            }
        )
        .group_by(pl.all())
        .len("copies")
    )
    rows = [
        (key, hour_s, label, int(count))
        for key, counts in settled.items()
        if keys is None or key in keys
        for label, count in zip(CLASSES, counts.split(), strict=True)
        if count != "0"
    ]
    return pl.concat([from_logs.cast(COPIES_SCHEMA), pl.DataFrame(rows, COPIES_SCHEMA, orient="row")])
