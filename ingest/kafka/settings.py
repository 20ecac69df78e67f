"""How to reach Kafka, and its two kinds of failure: wait and retry, or stop."""

import re
import ssl
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from kafka import errors

from ..items import SourceError

REQUEST_TIMEOUT_MS = 15_000

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?")


class KafkaUnavailable(Exception):
    """The broker or the topic is not there for now."""


@dataclass(frozen=True)
class KafkaSettings:
    servers: str
    topic: str = "posts"
    tls: bool = False
    ca_file: str | None = None
    sasl: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def client_config(self) -> dict[str, Any]:
        if not all(_SERVER.fullmatch(server.strip()) for server in self.servers.split(",")):
            raise SourceError("--kafka must be HOST:PORT, or several of them separated by commas")
        if self.sasl and not (self.username and self.password):
            raise SourceError("--kafka-sasl needs --kafka-username, and MOODWIRE_KAFKA_PASSWORD or its _FILE")
        tls = self.tls or self.ca_file is not None
        try:
            context = ssl.create_default_context(cafile=self.ca_file) if tls else None
        except OSError as error:
            raise SourceError(f"--kafka-ca-file {self.ca_file} is not a PEM certificate: {error}") from None
        return {
            "bootstrap_servers": self.servers.replace(" ", "").split(","),
            "client_id": "moodwire",
            "security_protocol": ("SASL_" if self.sasl else "") + ("SSL" if tls else "PLAINTEXT"),
            "ssl_context": context,
            "sasl_mechanism": self.sasl,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 2000,
            # At the default, 1 MB, one full fetch drops the connection and blocks its partition for good.
            "receive_message_max_bytes": 100 << 20,
            "allow_auto_create_topics": False,
        }

    @contextmanager
    def failures(self) -> Generator[None]:
        """Sorts the client's errors into KafkaUnavailable and SourceError."""
        try:
            yield
        except (
            errors.AuthorizationError,
            errors.SaslAuthenticationFailedError,
            errors.InvalidTopicError,
        ) as error:
            raise SourceError(
                f"Kafka at {self.servers} refused topic {self.topic} ({type(error).__name__}): "
                "check its name, the login and its rights"
            ) from None
        except errors.MessageSizeTooLargeError:
            raise SourceError(
                f"Kafka refused a record as too large: set max.message.bytes of {self.topic} to 1 MiB or more"
            ) from None
        except ssl.SSLCertVerificationError as error:
            raise SourceError(
                f"the TLS certificate of Kafka at {self.servers} is not trusted ({error.verify_message}): "
                "name its authority with --kafka-ca-file"
            ) from None
        except (errors.NoBrokersAvailable, errors.KafkaConnectionError, OSError):
            # The client reports a refused login as no more than a failed connection.
            login = "the SASL login" if self.sasl else "whether it needs a SASL login"
            raise KafkaUnavailable(
                f"cannot connect to Kafka at {self.servers}: check that it runs, the TLS options, and {login}"
            ) from None
        except errors.KafkaError as error:
            raise KafkaUnavailable(f"Kafka at {self.servers}: {error}") from error
