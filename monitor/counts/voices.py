"""What the store keeps to tell copies from voices.

A write only appends each match's signature to a log for its topic and hour, which costs Redis no work for
each post. Readers apply the rule to the whole log, so the order of arrival cannot matter. Once no more posts
are expected, a log is settled: only its counts of copies are kept.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..pipeline import copies
from ..pipeline.buckets import FINEST_S, HOUR_S, MINUTE_S, RETENTION_S, floor_s
from ..pipeline.copies import COPIES_SCHEMA, SIGNATURE
from ..pipeline.schemas import CLASS, CLASSES
from .connection import PREFIX, Connection

# A backlog brings an old hour's posts over some time, one partition after another.
_OPEN_FOR_A_BACKLOG_S = 6 * HOUR_S
_HOURS_SETTLED_AT_ONCE = _HOURS_READ_AT_ONCE = 24
_LOG_BYTES_AT_ONCE = 1_000_000
# `topic` is an index among the keys that were asked for, and `label` among the classes.
_COPIES = np.dtype([("topic", "u2"), ("time_s", "i8"), ("label", "u1"), ("copies", "i4")])
_VERSIONS = PREFIX + "voices:versions"
_LABELS = pl.Series("label", CLASSES, CLASS)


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
        by_hour[hour_s].append((key, span[0], span[1], replacing.get((hour_s, key))))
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
            keys: list[str] = client.hkeys(f"{PREFIX}voices:{hour_s}")
        (found,) = _read_hours(connection, [hour_s], keys)
        counts = np.zeros((len(keys), len(CLASSES)), np.int64)
        np.add.at(counts, (found["topic"], found["label"]), found["copies"])
        settled = {
            key: " ".join(map(str, some))
            for key, some in zip(keys, counts.tolist(), strict=True)
            if any(some)
        }
        expires_at_s = hour_s + HOUR_S + RETENTION_S[HOUR_S]
        connection.run("voices_settle", hour_s, version, expires_at_s, msgspec.json.encode(settled))


class CopyCache:
    """The copies of some topics, reading only the hours that have changed. Threads may share it."""

    def __init__(self, connection: Connection, keys: Sequence[str]) -> None:
        self._connection, self._keys = connection, list(keys)
        self._hours: dict[int, tuple[str, NDArray[np.void]]] = {}

    def copies(self, buckets: Sequence[tuple[int, int]]) -> pl.DataFrame:
        """In `COPIES_SCHEMA`, for buckets of (width, start) in seconds that do not overlap."""
        hours_s = sorted({floor_s(start_s, HOUR_S) for _, start_s in buckets})
        with self._connection.client() as client:
            tokens: list[str | None] = client.hmget(_VERSIONS, hours_s) if hours_s else []
        versions = {hour_s: token for hour_s, token in zip(hours_s, tokens, strict=True) if token}
        if not versions:
            return COPIES_SCHEMA.to_frame()
        held = {hour_s: entry for hour_s in versions if (entry := self._hours.get(hour_s))}
        changed = [
            hour_s for hour_s, token in versions.items() if hour_s not in held or held[hour_s][0] != token
        ]
        for hour_s, rows in zip(changed, _read_hours(self._connection, changed, self._keys), strict=True):
            self._hours[hour_s] = held[hour_s] = versions[hour_s], rows
        found = np.concatenate([rows for _, rows in held.values()])
        starts_s, ends_s = np.array(sorted((start_s, start_s + width_s) for width_s, start_s in buckets)).T
        bucket = np.maximum(starts_s.searchsorted(found["time_s"], "right") - 1, 0)
        inside = (starts_s[bucket] <= found["time_s"]) & (found["time_s"] < ends_s[bucket])
        counted = pl.DataFrame(found).with_columns(start_s=starts_s[bucket]).filter(inside)
        counted = counted.group_by("topic", "start_s", "label").agg(pl.col("copies").cast(pl.Int64).sum())
        return counted.with_columns(
            pl.Series("topic", self._keys, pl.String)[counted["topic"]], _LABELS[counted["label"]]
        )

    def forget(self, before_s: float) -> None:
        self._hours = {hour_s: held for hour_s, held in self._hours.copy().items() if hour_s >= before_s}


def _due_s(hour_s: int, now_s: float) -> int:
    """Not while the hour's minutes are kept: a settled hour cannot say in which minute its copies fell."""
    return max(hour_s + HOUR_S + RETENTION_S[MINUTE_S], int(now_s) + _OPEN_FOR_A_BACKLOG_S)


def _read_hours(
    connection: Connection, hours_s: Sequence[int], keys: Sequence[str]
) -> Iterator[NDArray[np.void]]:
    """Each hour's copies of these topics. Settled ones stand at the hour's start."""
    numbers, count = {key: number for number, key in enumerate(keys)}, 1
    while hours_s:
        some, hours_s = hours_s[:count], hours_s[count:]
        with connection.client() as client:
            commands = client.pipeline()
            for hour_s in some:
                commands.hkeys(f"{PREFIX}voices:{hour_s}").hgetall(f"{PREFIX}copies:{hour_s}")
            replies = commands.execute()
            logged = [[key for key in listed if key in numbers] for listed in replies[::2]]
            names = [f"{PREFIX}voices:{s}:{key}" for s, own in zip(some, logged, strict=True) for key in own]
            logs: list[bytes | None] = (
                client.execute_command("MGET", *names, NEVER_DECODE=True) if names else []
            )
        remaining = iter(logs)
        for hour_s, own, settled in zip(some, logged, replies[1::2], strict=True):
            own_logs = list(islice(remaining, len(own)))
            if None in own_logs:  # The hour was settled between those questions.
                with connection.client() as client:
                    settled = client.hgetall(f"{PREFIX}copies:{hour_s}")
            rows = _settled_copies(hour_s, settled, numbers)
            if own:
                rows = np.concatenate([rows, _logged_copies(hour_s, own_logs, [numbers[key] for key in own])])
            yield rows
        # Each round trip waits for Python's lock, so small hours go together. Large ones would fill memory.
        is_small = sum(map(len, filter(None, logs))) < _LOG_BYTES_AT_ONCE
        count = min(2 * count, _HOURS_READ_AT_ONCE) if is_small else max(count // 2, 1)


def _settled_copies(hour_s: int, settled: Mapping[str, str], numbers: Mapping[str, int]) -> NDArray[np.void]:
    keys = [key for key in settled if key in numbers]
    counts = np.array(" ".join(settled[key] for key in keys).split(), np.int64).reshape(-1, len(CLASSES))
    row, label = np.nonzero(counts)
    topics = np.array([numbers[key] for key in keys], np.int64)[row]
    return np.rec.fromarrays([topics, np.full(len(row), hour_s), label, counts[row, label]], dtype=_COPIES)


def _logged_copies(hour_s: int, logs: Sequence[bytes | None], topics: Sequence[int]) -> NDArray[np.void]:
    """By the finest bucket."""
    whole = [log if log and len(log) % SIGNATURE.itemsize == 0 else b"" for log in logs]
    signed = np.frombuffer(b"".join(whole), SIGNATURE)
    groups = np.repeat(topics, [len(log) // SIGNATURE.itemsize for log in whole])
    is_copy = copies.copied(signed, groups)
    second, label = np.divmod(signed["moment"][is_copy].astype(np.int64), len(CLASSES))
    shape = max(topics) + 1, HOUR_S // FINEST_S, len(CLASSES)
    cells, counts = np.unique(
        np.ravel_multi_index((groups[is_copy], second // FINEST_S, label), shape), return_counts=True
    )
    topic, bucket, label = np.unravel_index(cells, shape)
    return np.rec.fromarrays([topic, hour_s + bucket * FINEST_S, label, counts], dtype=_COPIES)
