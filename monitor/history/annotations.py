"""What people made: labels, topics and found shifts. Each is a small table beside the posts."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from ..counts.layout import TopicEdit
from ..pipeline.buckets import DAY_S
from ..pipeline.schemas import CLASS
from ..topics.config import Topic
from .deletions import Deletions
from .table import HistoryTable

# Each edit adds a file. This many are merged into one.
_MAX_FILES = 20
_UNDATED_MS = 0  # A table's times are never null.


class _EditTable:
    """A table in which the latest row of each key stands, whichever process wrote it."""

    def __init__(self, location: str, key: Sequence[str], columns: Mapping[str, type[pl.DataType]]) -> None:
        self.table = HistoryTable(
            location, pl.Schema({**columns, "time_ms": pl.Int64, "kept_at_ms": pl.Int64})
        )
        self._key = key
        self._cached = -1, pl.DataFrame(schema=self.table.schema)

    def rows(self) -> pl.DataFrame:
        latest, (number, rows) = self.table.latest(), self._cached
        if latest.number != number:
            rows = self._standing(self.table.read(latest.files))
            self._cached = latest.number, rows
        return rows

    def add(self, edits: pl.DataFrame) -> None:
        """An edit is dated after the one that it follows, whatever the clocks say."""
        before = self.rows().select(*self._key, before_ms=pl.col("kept_at_ms") + 1)
        edits = edits.cast(self.table.schema).join(before, self._key, "left")
        self.table.replace([], edits.with_columns(kept_at_ms=pl.max_horizontal("kept_at_ms", "before_ms")))
        if len(self.table.latest().files) > _MAX_FILES:
            self.rewrite(lambda rows: rows)

    def rewrite(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        while (files := self.table.latest().files) and not self.table.replace(
            files, change(self._standing(self.table.read(files)))
        ):
            pass

    def _standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("kept_at_ms").unique(self._key, keep="last", maintain_order=True)


class Labels(_EditTable):
    """A person's label for a post and a topic. It follows the topic through a new name or a new query."""

    def __init__(self, location: str, deletions: Deletions) -> None:
        self._deletions = deletions
        texts = ("topic", "name", "query", "label", "model_label", "text", "source", "id", "author")
        columns = {"hash": pl.Int64, **dict.fromkeys(texts, pl.String), "score": pl.Float64}
        super().__init__(f"{location}/_labels", ("hash", "name"), {**columns, "random": pl.Boolean})

    def put(self, post: pl.DataFrame, topic: Topic, label: str | None, *, random: bool, now_ms: int) -> None:
        """`post` is a match from a search. A `label` of None undoes. `random`: the post was drawn by lot."""
        copied = pl.col("model_label", "text", "source", "id", "author")
        self.add(
            post.select(
                pl.col("hash").reinterpret(signed=True),
                pl.when(label is not None).then(copied.cast(pl.String)),
                "score",
                pl.col("time_ms").fill_null(_UNDATED_MS),
                topic=pl.lit(topic.key),
                name=pl.lit(topic.name),
                query=pl.lit(topic.query),
                label=pl.lit(label, pl.String),
                random=random,
                kept_at_ms=pl.lit(now_ms),
            ).select(self.table.schema.names())
        )

    def all(self) -> pl.DataFrame:
        """The labels that stand, oldest first."""
        return self._in_force(self.rows().unique(("hash", "topic"), keep="last", maintain_order=True))

    def edits_of(self, topics: Sequence[Topic]) -> pl.DataFrame:
        """The latest edit for each post and each of these topics' keys, undone labels too."""
        asked = pl.DataFrame(
            [(topic.key, topic.name) for topic in topics], {"key": pl.String, "name": pl.String}, orient="row"
        )
        rows = self.rows()
        by_key = rows.filter(pl.col("topic").is_in(asked["key"].implode()))
        by_name = rows.join(asked, "name").with_columns(topic="key").drop("key")
        edits = pl.concat([by_key, by_name]).sort("kept_at_ms")
        return edits.unique(("hash", "topic"), keep="last", maintain_order=True)

    def of(self, *topics: Topic) -> pl.DataFrame:
        return self._in_force(self.edits_of(topics))

    def applied(self, matches: pl.DataFrame, topics: Sequence[Topic]) -> pl.DataFrame:
        """Matches beside their posts, with people's labels in the place of the model's, now `model_label`."""
        return corrected(matches, self.of(*topics))

    def purge(self) -> None:
        """Removes the labels of deleted posts, which hold their text."""
        if self._deletions.among(self.table.read(self.table.latest().files)).any():
            self.rewrite(self._deletions.without)

    def _in_force(self, edits: pl.DataFrame) -> pl.DataFrame:
        labels = self._deletions.without(edits.drop_nulls("label"))
        return labels.with_columns(
            pl.col("hash").reinterpret(signed=False), pl.col("time_ms").replace(_UNDATED_MS, None)
        )


def corrected(matches: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    matches = matches.with_columns(model_label="label")
    if labels.is_empty():
        return matches
    given = labels.select("hash", pl.col("topic").cast(matches["topic"].dtype), given=pl.col("label"))
    joined = matches.join(given, ("hash", "topic"), "left", maintain_order="left")
    return joined.with_columns(label=pl.coalesce(pl.col("given").cast(CLASS), "label")).drop("given")


class TopicEdits(_EditTable):
    """The topics that were made, changed or deleted through the API."""

    def __init__(self, location: str) -> None:
        super().__init__(f"{location}/_topics", ("name",), {"name": pl.String, "query": pl.String})

    def put(self, name: str, query: str | None, at_ms: int) -> None:
        self.add(pl.DataFrame([(name, query, at_ms, at_ms)], self.table.schema, orient="row"))

    def all(self) -> list[TopicEdit]:
        return [TopicEdit(*row) for row in self.rows().select("name", "query", "kept_at_ms").rows()]

    def forget(self, edit: TopicEdit) -> None:
        """For one that a later edit of the topics file has overruled."""
        self.rewrite(
            lambda rows: rows.filter((pl.col("name") != edit.name) | (pl.col("kept_at_ms") > edit.at_ms))
        )


class FoundShifts(_EditTable):
    """Shifts as they were found, as JSON by key. They name posts by hash, so no deleted text stays here."""

    def __init__(self, location: str) -> None:
        super().__init__(f"{location}/_shifts", ("key",), {"key": pl.String, "shift": pl.String})

    def put(self, shifts: Mapping[str, str], *, now_ms: int) -> None:
        if shifts:
            rows = [(key, shift, now_ms, now_ms) for key, shift in shifts.items()]
            self.add(pl.DataFrame(rows, self.table.schema, orient="row"))

    def remove(self, keys: Iterable[str]) -> None:
        if unwanted := list(keys):
            self.rewrite(lambda rows: rows.filter(~pl.col("key").is_in(unwanted)))

    def all(self) -> dict[str, str]:
        return dict(self.rows().select("key", "shift").rows())


class CountedTopics(_EditTable):
    """The topics that the monitor counts, whose posts are kept longer than others.

    A row's `time_ms` is the time from which the history had every post when the topic was added.
    """

    def __init__(self, location: str) -> None:
        columns = {"key": pl.String, "query": pl.String, "retired": pl.Boolean}
        super().__init__(f"{location}/_counted", ("key",), columns)

    def all(self) -> list[Topic]:
        return [Topic(*row) for row in self.rows().select("key", "query").rows()]

    def whole_since_ms(self) -> dict[str, int]:
        return dict(self.rows().select("key", "time_ms").rows())

    def follow(self, topics: Sequence[Topic], whole_since_ms: Callable[[], int], *, now_ms: int) -> None:
        """A topic that is no longer counted stays for a day, so that removing it by mistake loses no post."""
        queries, listed = {topic.key: topic.query for topic in topics}, self.rows()
        is_retired = ~pl.col("key").is_in(list(queries))
        changed = listed.filter(pl.col("retired") != is_retired)
        if len(changed):
            self.add(changed.with_columns(retired=is_retired, kept_at_ms=now_ms))
        is_over = pl.col("retired") & (pl.col("kept_at_ms") < now_ms - DAY_S * 1000)
        if len(self.rows().filter(is_over)):
            self.rewrite(lambda rows: rows.filter(~is_over))

        new_keys, noted_ms = queries.keys() - set(listed["key"]), None
        # Upkeep moves that time on before it reads the topics, so a second look catches one under way.
        while new_keys and noted_ms != (since_ms := whole_since_ms()):
            rows = [(key, queries[key], False, since_ms, now_ms) for key in new_keys]
            self.add(pl.DataFrame(rows, self.table.schema, orient="row"))
            noted_ms = since_ms
