"""Reads the store. It never writes, so any number of servers may share one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from io import StringIO
from typing import Any

import msgspec
import polars as pl

from ...ingest.items import SourceState
from ...ingest.progress import Gap
from ..pipeline.buckets import RETENTION_S
from ..pipeline.coverage import Coverage, inferred
from ..pipeline.tally import Example
from .connection import PREFIX, Connection
from .layout import CELL_FROM_FIELD, Trouble
from .plan import Plan, read_plan
from .state import Input, State

# Hashes read in one script call. Redis serves nobody else meanwhile, so it is kept to some milliseconds.
_HASHES_A_CALL = 4000

Bucket = tuple[int, int]  # Width and start, in seconds.

_CSV_SCHEMA = pl.Schema(
    {
        "name": pl.UInt16,
        "topic": pl.UInt16,
        "lang": pl.Categorical(),
        "mark": pl.String,
        "repost": pl.String,
        "posts": pl.Int64,
    }
)


class StoreReader:
    """Threads may share it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # Both are large and seldom change, so they are kept with their versions.
        self._plan: tuple[str | None, Plan] = (None, Plan())
        self._posted: tuple[str | None, Coverage] = (None, Coverage())

    def state(self) -> State:
        with self._connection.client() as client:
            commands = client.pipeline().lrange(PREFIX + "gaps", 0, -1).get(PREFIX + "recounts").time()
            for name in ("meta", "progress", "followed", "states", "troubles"):
                commands.hgetall(PREFIX + name)
            gaps, recounts, (now_s, _), meta, untils_ms, followed_ms, states, troubles = commands.execute()
            self._connection.check_format(meta.get("format"))
            try:
                plan, posted = self._current_plan(client, meta), self._current_posted(client, meta)
                followed = Coverage.of(
                    (int(since_ms) // 1000, int(untils_ms[key]) // 1000 + 1)
                    for key, since_ms in followed_ms.items()
                )
                said = {
                    process: msgspec.json.decode(text, type=Trouble) for process, text in troubles.items()
                }
                said = {
                    process: each for process, each in said.items() if now_s - each.at_s < Trouble.LASTS_S
                }
                return State(
                    plan=plan,
                    inputs=_inputs(meta, untils_ms, states),
                    reached=inferred(posted, plan.followed | followed),
                    gaps=[msgspec.json.decode(gap, type=Gap) for gap in gaps],
                    first_post_ms=_integer(meta.get("first_post_ms")),
                    last_counted_ms=_integer(meta.get("last_counted_ms")),
                    has_demo_posts="demo" in meta,
                    overruled=tuple(sorted(process for process, each in said.items() if each.is_overruled)),
                    topics_error=next(
                        (each.topics_error for each in said.values() if each.topics_error), None
                    ),
                    recounts=msgspec.json.decode(recounts or "{}", type=dict[str, float]),
                )
            except (KeyError, ValueError, msgspec.DecodeError):
                raise self._connection.damaged() from None

    def _current_plan(self, client: Any, meta: Mapping[str, str]) -> Plan:
        version, plan = self._plan
        if version is None or version != meta.get("plan_version"):
            plan = read_plan(self._connection, client)
            self._plan = meta.get("plan_version"), plan
        return plan

    def _current_posted(self, client: Any, meta: Mapping[str, str]) -> Coverage:
        version, posted = self._posted
        if version != meta.get("hours_version"):
            spans = map(str.split, client.hvals(PREFIX + "hours"))
            posted = Coverage.of((int(first_s), int(end_s)) for first_s, end_s in spans)
            self._posted = meta.get("hours_version"), posted
        return posted

    def totals(self, keys: Sequence[str]) -> tuple[Counter[str], pl.DataFrame]:
        """The lifetime books and the topics' lifetime cells, at one and the same moment."""
        with self._connection.client() as client:
            commands = client.pipeline().hgetall(PREFIX + "totals")
            self._connection.run("buckets", '["totals"]', msgspec.json.encode(keys), within=commands)
            books, csv = commands.execute()
        return Counter({name: int(count) for name, count in books.items()}), parse_cells(csv, keys).drop(
            "name"
        )

    def cells(self, keys: Sequence[str], buckets: Sequence[Bucket]) -> list[pl.DataFrame]:
        """One frame of cells for each bucket."""
        frames: list[pl.DataFrame] = []
        step = max(1, _HASHES_A_CALL // max(len(keys), 1))
        for first in range(0, len(buckets), step):
            group = buckets[first : first + step]
            names = [f"bucket:{width_s}:{start_s}" for width_s, start_s in group]
            cells = parse_cells(
                self._connection.run("buckets", *map(msgspec.json.encode, (names, keys))), keys
            )
            places = cells["name"]
            cells = cells.drop("name").with_columns(start_s=pl.Series([start for _, start in group])[places])
            ends = places.search_sorted(pl.int_range(len(group), dtype=pl.UInt16, eager=True), "right")
            frames += [cells[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return frames

    def versions(self, buckets: Sequence[Bucket]) -> list[str | None]:
        """A token for each bucket that changes whenever its counts do, in any topic. None if it is empty."""
        with self._connection.client() as client:
            return client.mget([f"{PREFIX}version:{width_s}:{start_s}" for width_s, start_s in buckets])

    def sampled(self, key: str, buckets: Iterable[Bucket]) -> list[str]:
        """References to a topic's example posts in these buckets."""
        with self._connection.client() as client:
            commands, widths = client.pipeline(transaction=False), list[int]()
            for width_s, start_s in buckets:
                commands.zrange(f"{PREFIX}sample:{width_s}:{start_s}:{key}", 0, -1)
                widths.append(width_s)
            samples: list[list[str]] = commands.execute()
        return [
            f"{width_s}:{hash_}:{key}"
            for width_s, hashes in zip(widths, samples, strict=True)
            for hash_ in hashes
        ]

    def examples(self, references: Sequence[str]) -> dict[str, Example]:
        """Those of the posts that have not since been deleted, replaced or expired."""
        with self._connection.client() as client:
            commands = client.pipeline(transaction=False)
            for post, _, key in (reference.rpartition(":") for reference in references):
                commands.hmget(f"{PREFIX}post:{post}", "post", key)
            replies: list[list[str | None]] = commands.execute()
        return {
            reference: replace(
                msgspec.json.decode(post, type=Example), **msgspec.json.decode(verdict or "{}")
            )
            for reference, (post, verdict) in zip(references, replies, strict=True)
            if post
        }


class BucketCache:
    """The cells of some topics, fetching only the buckets that have changed. Threads may share it."""

    def __init__(self, reader: StoreReader, keys: tuple[str, ...]) -> None:
        self._reader, self.keys = reader, keys
        self._cached: dict[Bucket, tuple[str, pl.DataFrame]] = {}
        self._no_cells = parse_cells("", keys).drop("name").with_columns(start_s=pl.lit(0, pl.Int64))

    def cells(self, buckets: Sequence[Bucket]) -> pl.DataFrame:
        # Versions first: a write in between then only causes one more fetch.
        versions = zip(buckets, self._reader.versions(buckets) if buckets else (), strict=True)
        wanted = {bucket: version for bucket, version in versions if version}
        held = {bucket: entry for bucket in wanted if (entry := self._cached.get(bucket))}
        changed = [bucket for bucket, version in wanted.items() if held.get(bucket, [None])[0] != version]
        for bucket, cells in zip(changed, self._reader.cells(self.keys, changed), strict=True):
            self._cached[bucket] = held[bucket] = (wanted[bucket], cells)
        return pl.concat([self._no_cells, *(cells for _, cells in held.values())])

    def forget(self, *, now_s: float, max_age_s: int) -> None:
        for width_s, start_s in list(self._cached):
            if start_s + width_s < now_s - min(max_age_s, RETENTION_S[width_s]):
                self._cached.pop((width_s, start_s), None)


def parse_cells(csv: str, keys: Sequence[str]) -> pl.DataFrame:
    """The reply of buckets.lua. `name` is the index of the cell's hash among those asked for."""
    rows = pl.read_csv(StringIO(csv), has_header=False, schema=_CSV_SCHEMA, raise_if_empty=False)
    topic = pl.Series("topic", keys, pl.Enum(keys))[rows["topic"]]
    return rows.select("name", topic, "lang", *CELL_FROM_FIELD, "posts")


def _inputs(
    meta: Mapping[str, str], untils_ms: Mapping[str, str], states: Mapping[str, str]
) -> tuple[Input, ...]:
    awaited = dict.fromkeys(msgspec.json.decode(meta.get("inputs", "[]"), type=list[str]))
    names = msgspec.json.decode(meta.get("input_names", "{}"), type=dict[str, str])
    return tuple(
        Input(
            key,
            names.get(key, key),
            # Format 1 kept no states.
            SourceState(states.get(key, SourceState.LIVE if key in untils_ms else SourceState.CATCHING_UP)),
            _integer(untils_ms.get(key)),
            is_awaited=key in awaited,
        )
        for key in awaited | names
    )


def _integer(text: str | None) -> int | None:
    return None if text is None else int(text)
