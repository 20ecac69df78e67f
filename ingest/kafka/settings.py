"""How to reach Kafka, and its two kinds of failure: wait and retry, or stop."""

import re
import ssl
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from kafka import errors

from ..environment import secret
from ..items import SourceError
from .connection import mend_connections
from .logins import ClientCredentials, Tokens

REQUEST_TIMEOUT_MS = 15_000
TOKEN_VARIABLE = "MOODWIRE_KAFKA_TOKEN"

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?")

mend_connections()


class KafkaUnavailable(Exception):
    """The broker or the topic is not there for now."""


@dataclass(frozen=True)
class KafkaSettings:
    servers: str
    topic: str = "posts"
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    sasl: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    oauth_url: str | None = None
    oauth_scope: str | None = None
    oauth_extension: tuple[str, ...] = ()  # Each is NAME=VALUE.

    def client_config(self) -> dict[str, Any]:
        if not all(_SERVER.fullmatch(server.strip()) for server in self.servers.split(",")):
            raise SourceError("--kafka must be HOST:PORT, or several of them separated by commas")
        context = self._tls_context()
        if tokens := self._login.get("sasl_oauth_token_provider"):
            with self.failures():
                tokens.token()  # Asked for by the client, a refusal would pass for a failed connection.
        return {
            "bootstrap_servers": self.servers.replace(" ", "").split(","),
            "client_id": "moodwire",
            "security_protocol": ("SASL_" if self.sasl else "") + ("SSL" if context else "PLAINTEXT"),
            "ssl_context": context,
            **self._login,
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 2000,
            # At the default, 1 MB, one full fetch drops the connection and blocks its partition for good.
            "receive_message_max_bytes": 100 << 20,
            "allow_auto_create_topics": False,
        }

    def _tls_context(self) -> ssl.SSLContext | None:
        if self.key_file and not self.cert_file:
            raise SourceError("--kafka-key-file needs --kafka-cert-file")
        if not (self.tls or self.ca_file or self.cert_file or self.sasl == "AWS_MSK_IAM"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise SourceError(f"--kafka-ca-file {self.ca_file} is not a PEM certificate: {error}") from None
        if self.cert_file:
            try:
                # With no password at all, OpenSSL would ask for one at the terminal.
                context.load_cert_chain(
                    self.cert_file, self.key_file, secret("MOODWIRE_KAFKA_KEY_PASSWORD") or ""
                )
            except OSError:
                raise SourceError(
                    f"--kafka-cert-file {self.cert_file} cannot be used: it must be a PEM certificate with "
                    "its key inside or in --kafka-key-file, and an encrypted key needs "
                    "MOODWIRE_KAFKA_KEY_PASSWORD"
                ) from None
        return context

    @cached_property
    def _login(self) -> dict[str, Any]:
        login: dict[str, Any] = {"sasl_mechanism": self.sasl}
        match self.sasl:
            case None:
                return login
            case "AWS_MSK_IAM" if not find_spec("botocore"):
                raise SourceError("--kafka-sasl AWS_MSK_IAM needs Amazon's library: pip install botocore")
            case "AWS_MSK_IAM":
                return login
            case "OAUTHBEARER":
                return login | {"sasl_oauth_token_provider": self._tokens()}
            case _:
                username, password = self._credentials()
                return login | {"sasl_plain_username": username, "sasl_plain_password": password}

    def _credentials(self) -> tuple[str, str]:
        if not (self.username and self.password):
            raise SourceError("--kafka-sasl needs --kafka-username, and MOODWIRE_KAFKA_PASSWORD or its _FILE")
        return self.username, self.password

    def _tokens(self) -> Tokens:
        extensions = {
            name: value for pair in self.oauth_extension for name, _, value in [pair.partition("=")]
        }
        if self.oauth_url:
            return Tokens(
                ClientCredentials(self.oauth_url, *self._credentials(), self.oauth_scope), extensions
            )
        if not secret(TOKEN_VARIABLE):
            raise SourceError(
                f"--kafka-sasl OAUTHBEARER needs --kafka-oauth-url, or {TOKEN_VARIABLE} or its _FILE"
            )
        return Tokens(lambda: secret(TOKEN_VARIABLE) or "", extensions)

    @contextmanager
    def failures(self) -> Generator[None]:
        """Sorts the client's errors into KafkaUnavailable and SourceError."""
        try:
            yield
        except errors.GroupAuthorizationFailedError:
            raise SourceError(
                f"Kafka at {self.servers} refused the consumer group: give the login Read on the groups that "
                "begin with moodwire, or name one that it may use with --group, or --keep-group for `keep`"
            ) from None
        except (
            errors.PolicyViolationError,
            errors.InvalidConfigurationError,
            errors.InvalidRecordError,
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
