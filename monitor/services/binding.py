"""Ties a store to one Kafka topic and one consumer group, so that a stray worker cannot change it."""

import logging
import secrets
from contextlib import suppress

import msgspec
from redis import ResponseError

from ...errors import MoodwireError
from ..counts.connection import PREFIX, Connection

KEY = PREFIX + "binding"
GROUP_PREFIX = "moodwire"

log = logging.getLogger(__name__)


class Binding(msgspec.Struct, frozen=True):
    topic: str
    group: str
    store_id: str  # Tells this store's workers from another's in the same group.


class Binder:
    def __init__(self, connection: Connection, topic: str, group: str | None, *, replaces: str = "") -> None:
        """With no `group`, the store's is used. `replaces` names a topic whose store may be taken over."""
        self._connection, self._topic, self._group, self._replaces = connection, topic, group, replaces
        self._last: Binding | None = None

    def check(self) -> None:
        """Refuses a store that counts another topic or group. Changes nothing."""
        with self._connection.client() as client:
            if stored := client.get(KEY):
                self._accept(self._decode(stored))
                return
            # A store from before bindings shows its topic in its positions.
            keys: list[str] = client.hkeys(PREFIX + "positions")
        topics = sorted({key.split(":")[1] for key in keys if key.startswith("kafka:")})
        if topics and not {self._topic, self._replaces} & set(topics):
            raise self._other_topic(topics[0])

    def bind(self) -> Binding:
        """The store's binding, which is made if it has none. Call it once the topic is known to exist."""
        if self._last is None:
            self._warn_if_volatile()
        with self._connection.client() as client:
            # After a wipe the last binding is offered again, so that the group need not change.
            offered = self._last or self._new(has_counted=bool(client.exists(PREFIX + "positions")))
            stored = client.set(KEY, msgspec.json.encode(offered), nx=True, get=True)
            found = self._decode(stored) if stored else offered
            self._last = self._accept(found)
            if self._last != found:
                client.set(KEY, msgspec.json.encode(self._last))
        self._replaces = ""  # Once, or two workers could take the store from each other for ever.
        return self._last

    def _warn_if_volatile(self) -> None:
        # A hosted Redis does not tell its settings, and sees to its own persistence.
        with self._connection.client() as client, suppress(ResponseError):
            if not client.info("persistence").get("aof_enabled") and client.config_get("save") == {
                "save": ""
            }:
                log.warning(
                    "Redis at %s saves nothing to disk, so after a restart the counts must be rebuilt from "
                    "what Kafka and the history still hold: set appendonly yes",
                    self._connection.address,
                )

    def _new(self, *, has_counted: bool) -> Binding:
        store_id = secrets.token_hex(4)
        # A store that counted before there were bindings stays in the group that it used then.
        default = GROUP_PREFIX if has_counted else f"{GROUP_PREFIX}-{store_id}"
        return Binding(self._topic, self._group or default, store_id)

    def _accept(self, stored: Binding) -> Binding:
        if self._replaces == stored.topic:
            return Binding(self._topic, self._group or stored.group, stored.store_id)
        if stored.topic != self._topic:
            raise self._other_topic(stored.topic)
        if self._group not in (None, stored.group):
            raise MoodwireError(
                f"this store's workers are in the group {stored.group}, not {self._group}: leave out "
                f"--group, or stop them and change over with --replace-kafka-topic {stored.topic}"
            )
        return stored

    def _other_topic(self, stored: str) -> MoodwireError:
        return MoodwireError(
            f"this store counts the Kafka topic {stored}, not {self._topic}: check --kafka-topic and "
            f"--redis, or stop its workers and change over with --replace-kafka-topic {stored}"
        )

    def _decode(self, stored: str) -> Binding:
        try:
            return msgspec.json.decode(stored, type=Binding)
        except msgspec.DecodeError:
            raise self._connection.damaged() from None
