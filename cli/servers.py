"""Options for reaching Kafka and Redis."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from .options import option

if TYPE_CHECKING:
    from ..monitor.counts.connection import Connection

_MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]

redis_option = option(
    "--redis",
    metavar="URL",
    default="redis://localhost:6379",
    help="The store. A password goes in MOODWIRE_REDIS_PASSWORD or MOODWIRE_REDIS_PASSWORD_FILE.",
)


def connect(redis_url: str) -> "Connection":
    from ..ingest.environment import secret
    from ..monitor.counts.connection import Connection

    return Connection(redis_url, secret("MOODWIRE_REDIS_PASSWORD"))


def kafka_options(default: str | None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Passes the command one argument, `kafka`: the settings, or None if no broker is named."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @option("--kafka", metavar="HOST:PORT", default=default, help="Brokers, separated by commas.")
        @option("--kafka-topic", default="posts", help="The topic of posts.")
        @option("--kafka-tls", is_flag=True, help="Connect with TLS.")
        @option("--kafka-ca-file", metavar="PEM", help="Connect with TLS, trusting this authority.")
        @option("--kafka-cert-file", metavar="PEM", help="Connect with TLS, and log in by this certificate.")
        @option("--kafka-key-file", metavar="PEM", help="The certificate's key, if it is not in that file.")
        @option(
            "--kafka-sasl",
            type=click.Choice(_MECHANISMS, case_sensitive=False),
            help="Log in. The password goes in MOODWIRE_KAFKA_PASSWORD or MOODWIRE_KAFKA_PASSWORD_FILE.",
        )
        @option("--kafka-username", help="Who logs in: a user, or an OAuth client's id.")
        @option("--kafka-oauth-url", metavar="URL", help="Where OAUTHBEARER's tokens are asked for.")
        @option("--kafka-oauth-scope", metavar="SCOPE", help="The scope to ask for.")
        @option("--kafka-oauth-extension", metavar="NAME=VALUE", multiple=True, help="Sent with the token.")
        @wraps(command)
        def with_settings(kafka: str | None, **arguments: Any) -> Any:
            names = [name for name in arguments if name.startswith("kafka_")]
            given = {name.removeprefix("kafka_"): arguments.pop(name) for name in names}
            if not kafka:
                return command(kafka=None, **arguments)
            from ..ingest.environment import secret
            from ..ingest.kafka.settings import KafkaSettings

            password = secret("MOODWIRE_KAFKA_PASSWORD")
            return command(kafka=KafkaSettings(kafka, password=password, **given), **arguments)

        return with_settings

    return decorate
