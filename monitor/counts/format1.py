"""Migrates a store of format 1. Its positions, books, cells and samples are those of format 2 already."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ..pipeline.buckets import HOUR_S, MAX_AGE_S, starts_s
from ..pipeline.coverage import Coverage, inferred
from .connection import PREFIX, Connection
from .ids import IdLog
from .layout import ModelChange, StoredTopic
from .samples import withdrawn_by

# Among the positions of a `watch` folder whose first posts are in no history, and may have other ids today.
UPGRADED = "upgraded"

_ID_SETS = (PREFIX + "ids:old", PREFIX + "ids:new")
_UNFINISHED = PREFIX + "migrating"
_POSTS_A_CALL = 1000


@dataclass(frozen=True)
class _TopicSet:
    configured_at_ms: int
    topics: tuple[StoredTopic, ...]


@dataclass(frozen=True)
class OldPlan(_TopicSet):
    models: tuple[ModelChange, ...]
    coverage: Coverage


def read(client: Any, meta: Mapping[str, str]) -> OldPlan:
    """Format 1 kept no coverage. A store has followed since it was made; its hours tell the rest."""
    stored = msgspec.json.decode(meta["topics"], type=_TopicSet)
    models = tuple(msgspec.json.decode(m, type=ModelChange) for m in client.lrange(PREFIX + "models", 0, -1))
    made_s, first_s = models[0].since_ms // 1000, int(meta.get("first_post_ms", 0)) // 1000
    until_s = max([made_s, *(int(time_ms) // 1000 for time_ms in client.hvals(PREFIX + "progress"))]) + 1
    hours_s = starts_s(max(first_s, made_s - MAX_AGE_S), made_s, HOUR_S)
    keys = [f"{PREFIX}version:{HOUR_S}:{hour_s}" for hour_s in hours_s]
    versions: list[str | None] = client.mget(keys) if keys else []
    hours = Coverage.of((s, s + HOUR_S) for s, version in zip(hours_s, versions, strict=True) if version)
    coverage = inferred(hours.within(first_s, made_s), Coverage.of([(made_s, until_s)]))
    return OldPlan(stored.configured_at_ms, stored.topics, models, coverage)


def retire(commands: Any, progress: Mapping[str, str]) -> None:
    """Queued with the first plan. Without these fields, a worker of format 1 is refused its next write."""
    commands.hdel(PREFIX + "meta", "model", "topics", "topics_at_ms").delete(PREFIX + "models")
    commands.hset(PREFIX + "meta", "deleted_at_s", 0).set(_UNFINISHED, 1)
    if "watch" in progress:
        commands.hset(PREFIX + "positions", UPGRADED, 1)
    for key, until_ms in progress.items():
        commands.hset(PREFIX + "followed", key, until_ms)


def finish(connection: Connection, ids: IdLog, now_ms: int) -> None:
    """The slow part, which every writer sees to before it counts. Doing it twice is harmless."""
    with connection.client() as client:
        if not client.exists(_UNFINISHED):
            return
        for key in _ID_SETS:
            members: set[bytes] = client.execute_command("SMEMBERS", key, NEVER_DECODE=True)
            ids.adopt(np.frombuffer(b"".join(members), ">u8").astype(np.uint64), now_ms)
            client.unlink(key)
        keys: Iterator[str] = client.scan_iter(PREFIX + "post:*", count=_POSTS_A_CALL)
        while some := list(islice(keys, _POSTS_A_CALL)):
            _index_authors(client, some)
        client.delete(_UNFINISHED)


def _index_authors(client: Any, keys: list[str]) -> None:
    """So that an account's deletion finds the posts that were sampled before."""
    commands = client.pipeline(transaction=False)
    for key in keys:
        commands.hget(key, "post").expiretime(key)
    replies = commands.execute()
    columns = pl.Struct(dict.fromkeys(["source", "id", "author"], pl.String))
    posts = pl.Series(replies[::2], dtype=pl.String).str.json_decode(columns).struct.unnest()
    for key, expires_at_s, accounts in zip(keys, replies[1::2], withdrawn_by(posts), strict=True):
        for index in (f"{PREFIX}withdraws:{account}" for account in accounts if expires_at_s > 0):
            commands.sadd(index, key).expireat(index, expires_at_s, nx=True)
            commands.expireat(index, expires_at_s, gt=True)
    commands.execute()
