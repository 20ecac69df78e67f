"""A topic's identity and partitions. One that is deleted and made again reuses offsets, but not its id."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from kafka import KafkaAdminClient, KafkaClient, errors
from kafka.admin import NewTopic
from kafka.protocol import types
from kafka.protocol.api import Request, Response

from ..items import SourceError
from .settings import REQUEST_TIMEOUT_MS, KafkaSettings, KafkaUnavailable

_CREATION_WAIT_S = 10
MAX_REPLICAS = 3


class _Uuid:
    def encode(self, value: bytes) -> bytes:
        return value

    def decode(self, data: BytesIO) -> bytes:
        return data.read(16)


def _schema(**fields: Any) -> Any:
    return types.Schema(*fields.items())


def _array(**fields: Any) -> Any:
    return types.CompactArray(_schema(**fields, tags=types.TaggedFields))


_STRING, _INT32, _INT32S = types.CompactString("utf-8"), types.Int32, types.CompactArray(types.Int32)


# Metadata version 10 is the first to carry topic ids. kafka-python 2.3 declares versions up to 8.
class _MetadataResponse(Response):
    API_KEY: Any = 3
    API_VERSION: Any = 10
    FLEXIBLE_VERSION = True
    SCHEMA: Any = _schema(
        throttle_time_ms=_INT32,
        brokers=_array(node_id=_INT32, host=_STRING, port=_INT32, rack=_STRING),
        cluster_id=_STRING,
        controller_id=_INT32,
        topics=_array(
            error_code=types.Int16,
            name=_STRING,
            topic_id=_Uuid(),
            is_internal=types.Boolean,
            partitions=_array(
                error_code=types.Int16,
                partition=_INT32,
                leader=_INT32,
                leader_epoch=_INT32,
                replicas=_INT32S,
                in_sync=_INT32S,
                offline=_INT32S,
            ),
            authorized_operations=_INT32,
        ),
        authorized_operations=_INT32,
        tags=types.TaggedFields,
    )


class _MetadataRequest(Request):
    API_KEY: Any = _MetadataResponse.API_KEY
    API_VERSION: Any = _MetadataResponse.API_VERSION
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE: Any = _MetadataResponse
    SCHEMA: Any = _schema(
        topics=_array(topic_id=_Uuid(), name=_STRING),
        allow_auto_topic_creation=types.Boolean,
        include_cluster_operations=types.Boolean,
        include_topic_operations=types.Boolean,
        tags=types.TaggedFields,
    )


@dataclass(frozen=True)
class TopicIdentity:
    id: str
    partitions: int


class TopicProbe:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        with settings.failures():
            self._client: Any = KafkaClient(**settings.client_config())
        versions = self._client.get_api_versions()  # None if the login failed, which `identity` reports.
        if versions and versions[_MetadataRequest.API_KEY][1] < _MetadataRequest.API_VERSION:
            self.close()
            raise self._no_ids("does not answer version 10 of the Metadata request")
        self._brokers = 1

    def _no_ids(self, reason: str) -> SourceError:
        return SourceError(
            f"the broker at {self._settings.servers} has no topic ids: it {reason}. Without them a topic "
            "that was made again cannot be told from the old one. Apache Kafka has them from 2.8 on, if "
            "inter.broker.protocol.version is not set lower"
        )

    def identity(self) -> TopicIdentity | None:
        """As it is at this moment; None if there is no such topic."""
        request = _MetadataRequest([(bytes(16), self._settings.topic, {})], False, False, False, {})
        with self._settings.failures():
            node = self._client.least_loaded_node()
            if node is None or not self._client.await_ready(node, REQUEST_TIMEOUT_MS):
                raise errors.NoBrokersAvailable
            reply = self._client.send_and_receive(node, request).to_object()
            (topic,), self._brokers = reply["topics"], len(reply["brokers"])
            if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])
        if not any(topic["topic_id"]):
            raise self._no_ids("gives this topic an id of zero")
        return TopicIdentity(topic["topic_id"].hex(), len(topic["partitions"]))

    def existing(self) -> TopicIdentity:
        if not (identity := self.identity()):
            raise KafkaUnavailable(f"Kafka has no topic {self._settings.topic} yet")
        return identity

    def ensure(self, partitions: int) -> TopicIdentity:
        """Creates the topic if it is missing, with a replica on each broker up to `MAX_REPLICAS`."""
        if identity := self.identity():
            return identity
        config = self._settings.client_config()
        del config["allow_auto_create_topics"]
        with (
            self._settings.failures(),
            closing(KafkaAdminClient(**config)) as admin,
            suppress(errors.TopicAlreadyExistsError),
        ):
            # The broker dates each record, so that no producer's clock decides when a post arrived.
            configs = {"message.timestamp.type": "LogAppendTime"}
            replicas = min(self._brokers, MAX_REPLICAS)
            admin.create_topics([NewTopic(self._settings.topic, partitions, replicas, topic_configs=configs)])
        deadline_s = time.monotonic() + _CREATION_WAIT_S
        while time.monotonic() < deadline_s:
            if identity := self.identity():
                return identity
            time.sleep(0.05)
        raise KafkaUnavailable(f"Kafka has not yet made topic {self._settings.topic}")

    def close(self) -> None:
        self._client.close()
