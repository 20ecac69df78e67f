"""The plan: the model and the topics that every worker counts with, and what was recounted for each.

It is one JSON document, changed by pure functions and saved only if nobody else saved it meanwhile.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
from redis import WatchError

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ..pipeline.coverage import NEVER, Coverage
from ..topics.config import MAX_TOPICS, Topic
from . import format1
from .connection import FORMAT, PREFIX, Connection
from .layout import ModelChange, StoredTopic, TopicEdit

PLAN, META = PREFIX + "plan", PREFIX + "meta"


@dataclass(frozen=True)
class Configuration:
    """The topics that a process was given in a file or as options."""

    at_ms: int
    queries: Mapping[str, str]  # By name.

    @classmethod
    def of(cls, topics: Iterable[Topic], at_ms: int) -> "Configuration":
        return cls(at_ms, {topic.name: topic.query for topic in topics})


@dataclass(frozen=True)
class Recounted:
    ever: Coverage = NEVER
    by_this_model: Coverage = NEVER


@dataclass(frozen=True)
class Plan:
    models: tuple[ModelChange, ...] = ()
    configuration: Configuration | None = None  # The latest of any process.
    reconfigured_at_ms: dict[str, int] = field(default_factory=dict[str, int])  # By the topic's name.
    edits: dict[str, TopicEdit] = field(default_factory=dict[str, TopicEdit])  # Those that still hold.
    topics: tuple[StoredTopic, ...] = ()  # The configuration with the edits made to it.
    recounted: dict[str, Recounted] = field(default_factory=dict[str, Recounted])  # By the topic's key.
    followed: Coverage = NEVER  # By inputs whose reading was broken off since.
    copies_since_ms: int = 0  # Before this, a version that did not tell copies from voices was counting.

    @property
    def model(self) -> str | None:
        return self.models[-1].model if self.models else None

    @property
    def revision(self) -> str:
        """The same for plans under which a batch is counted the same."""
        topics = [(topic.name, topic.query) for topic in self.topics]
        return hashlib.sha256(msgspec.json.encode([self.model, topics])).hexdigest()[:16]

    def with_model(self, model: str, at_ms: int) -> "Plan":
        if model == self.model:
            return self
        recounted = {key: Recounted(spans.ever) for key, spans in self.recounted.items()}
        return replace(self, models=(*self.models, ModelChange(model, at_ms)), recounted=recounted)

    def configured(self, offered: Configuration, since_ms: int) -> "Plan":
        """The later of two configurations wins. Only the topics in which it differs count as edited."""
        if self.configuration and offered.at_ms <= self.configuration.at_ms:
            return self
        old, new = (self.configuration or offered).queries, offered.queries
        changed = {
            name: max(offered.at_ms, self.edits[name].at_ms if name in self.edits else 0)
            for name in {*old, *new}
            if old.get(name) != new.get(name)
        }
        return replace(
            self,
            configuration=offered,
            reconfigured_at_ms=self.reconfigured_at_ms | changed,
            edits={name: edit for name, edit in self.edits.items() if name not in changed},
        )._with_topics(since_ms)

    def edited(self, offered: Iterable[TopicEdit], since_ms: int) -> "Plan":
        edits = dict(self.edits)
        for edit in offered:
            held = edits.get(edit.name)
            if edit.at_ms > (held.at_ms if held else self.reconfigured_at_ms.get(edit.name, 0)):
                edits[edit.name] = TopicEdit(edit.name, edit.query, edit.at_ms)
        return self if edits == self.edits else replace(self, edits=edits)._with_topics(since_ms)

    def _with_topics(self, since_ms: int) -> "Plan":
        """A query that was not being counted is counted from `since_ms`."""
        queries: dict[str, str | None] = {
            **(self.configuration.queries if self.configuration else {}),
            **{name: edit.query for name, edit in self.edits.items()},
        }
        known_ms = {topic.query: topic.since_ms for topic in self.topics}
        topics = tuple(
            StoredTopic(name, query, known_ms.get(query, since_ms), "api" if name in self.edits else "file")
            for name, query in queries.items()
            if query is not None
        )
        if len(topics) > MAX_TOPICS:
            raise MoodwireError(f"the store would have more than {MAX_TOPICS:,} topics: remove some")
        recounted = {topic.key: self.recounted[topic.key] for topic in topics if topic.key in self.recounted}
        return replace(self, topics=topics, recounted=recounted)


def read_plan(connection: Connection, client: Any) -> Plan:
    """A store of format 1 gives the plan that it will have once it is migrated."""
    meta: dict[str, str] = client.hgetall(META)
    connection.check_format(meta.get("format"))
    try:
        if meta.get("format") != "1":
            return msgspec.json.decode(client.get(PLAN) or "{}", type=Plan)
        old = format1.read(client, meta)
    except (KeyError, ValueError, msgspec.DecodeError):
        raise connection.damaged() from None
    configuration = Configuration.of(old.topics, old.configured_at_ms)
    return Plan(old.models, configuration, topics=old.topics, followed=old.coverage, copies_since_ms=now_ms())


def new_meta(plan: Plan) -> dict[str, str]:
    """What is saved beside a plan, so that a script can check it without reading it."""
    return {"format": str(FORMAT), "revision": plan.revision, "plan_version": secrets.token_hex(6)}


def update_plan(connection: Connection, change: Callable[[Plan, int], Plan], at_ms: int) -> Plan:
    """Saves and returns `change(plan, since_ms)`, where `since_ms` is for any topic that it adds."""
    with connection.client() as client, client.pipeline() as commands:
        while True:
            commands.watch(PLAN)
            if not commands.hexists(PREFIX + "totals", "read"):
                commands.watch(PREFIX + "totals")  # A topic is there from the start only until a first post.
            has_posts = commands.hexists(PREFIX + "totals", "read")
            is_format_1 = commands.hget(META, "format") == "1"
            before = read_plan(connection, commands)
            after = change(before, at_ms if has_posts else 0)
            if after == before and not is_format_1:
                return after
            progress = commands.hgetall(PREFIX + "progress")
            commands.multi()
            if is_format_1:
                format1.retire(commands, progress)
            commands.set(PLAN, msgspec.json.encode(after)).hset(META, mapping=new_meta(after))
            try:
                commands.execute()
            except WatchError:
                continue
            return after


def edit_topics(connection: Connection, edits: Sequence[TopicEdit]) -> list[str]:
    """Makes the edits that are the latest of their topics. Returns the names of those that lost to a file."""
    if not edits:
        return []
    plan = update_plan(connection, lambda plan, since_ms: plan.edited(edits, since_ms), now_ms())
    return [edit.name for edit in edits if edit.name not in plan.edits]
