"""Reads the store. It never writes, so any number of servers may share one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

import msgspec
import polars as pl

from ...ingest.progress import Gap
from ..pipeline.buckets import RETENTION_S
from ..pipeline.tally import Example
from .connection import PREFIX, Connection
from .layout import CELL_FROM_FIELD, ModelChange, StoredTopic, TopicSet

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


@dataclass(frozen=True)
class State:
    topics: tuple[StoredTopic, ...]
    models: list[ModelChange]
    gaps: list[Gap]
    first_post_ms: int | None
    last_counted_ms: int | None
    has_demo_posts: bool
    counted_until_ms: int | None  # None until every input has been read from.

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(topic.key for topic in self.topics))


class StoreReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def state(self) -> State:
        with self._connection.client() as client:
            commands = client.pipeline().hgetall(PREFIX + "meta").hgetall(PREFIX + "progress")
            commands.lrange(PREFIX + "models", 0, -1).lrange(PREFIX + "gaps", 0, -1)
            meta, progress, models, gaps = commands.execute()
        self._connection.check_format(meta.get("format"))
        try:
            untils = [progress.get(key) for key in msgspec.json.decode(meta.get("inputs", "[]"))]
            return State(
                topics=msgspec.json.decode(meta["topics"], type=TopicSet).topics if meta else (),
                models=[msgspec.json.decode(model, type=ModelChange) for model in models],
                gaps=[msgspec.json.decode(gap, type=Gap) for gap in gaps],
                first_post_ms=_integer(meta.get("first_post_ms")),
                last_counted_ms=_integer(meta.get("last_counted_ms")),
                has_demo_posts="demo" in meta,
                counted_until_ms=min(map(int, untils)) if untils and all(untils) else None,
            )
        except (KeyError, ValueError, msgspec.DecodeError):
            raise self._connection.damaged() from None

    def totals(self, keys: Sequence[str]) -> tuple[Counter[str], pl.DataFrame]:
        """The lifetime books and the topics' lifetime cells, at one and the same moment."""
        with self._connection.client() as client:
            commands = client.pipeline().hgetall(PREFIX + "totals")
            self._connection.run("buckets", '["totals"]', msgspec.json.encode(keys), within=commands)
            books, csv = commands.execute()
        return Counter({name: int(count) for name, count in books.items()}), _cells(csv, keys).drop("name")

    def cells(self, keys: Sequence[str], buckets: Sequence[Bucket]) -> list[pl.DataFrame]:
        """One frame of cells for each bucket."""
        frames: list[pl.DataFrame] = []
        step = max(1, _HASHES_A_CALL // max(len(keys), 1))
        for first in range(0, len(buckets), step):
            group = buckets[first : first + step]
            names = [f"bucket:{width_s}:{start_s}" for width_s, start_s in group]
            cells = _cells(self._connection.run("buckets", *map(msgspec.json.encode, (names, keys))), keys)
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
            f"{width_s}:{hash_}" for width_s, hashes in zip(widths, samples, strict=True) for hash_ in hashes
        ]

    def examples(self, references: Sequence[str]) -> dict[str, Example]:
        """Those of the posts that have not since been deleted, replaced or expired."""
        with self._connection.client() as client:
            commands = client.pipeline(transaction=False)
            for reference in references:
                commands.hget(f"{PREFIX}post:{reference}", "post")
            posts: list[str | None] = commands.execute()
        found = zip(references, posts, strict=True)
        return {reference: msgspec.json.decode(post, type=Example) for reference, post in found if post}


class BucketCache:
    """The cells of some topics, fetching only the buckets that have changed. Threads may share it."""

    def __init__(self, reader: StoreReader, keys: tuple[str, ...]) -> None:
        self._reader, self.keys = reader, keys
        self._cached: dict[Bucket, tuple[str, pl.DataFrame]] = {}
        self._no_cells = _cells("", keys).drop("name").with_columns(start_s=pl.lit(0, pl.Int64))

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


def _cells(csv: str, keys: Sequence[str]) -> pl.DataFrame:
    rows = pl.read_csv(StringIO(csv), has_header=False, schema=_CSV_SCHEMA, raise_if_empty=False)
    topic = pl.Series("topic", keys, pl.Enum(keys))[rows["topic"]]
    return rows.select("name", topic, "lang", *CELL_FROM_FIELD, "posts")


def _integer(text: str | None) -> int | None:
    return None if text is None else int(text)
