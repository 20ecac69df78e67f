"""Options for reaching Kafka and Redis. Passwords come from the environment or a file, never an argument."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import option

if TYPE_CHECKING:
    from ..monitor.store.connection import Connection

redis_option = option(
    "--redis",
    metavar="URL",
    default="redis://localhost:6379",
    help="The store. A password goes in MOODWIRE_REDIS_PASSWORD or MOODWIRE_REDIS_PASSWORD_FILE.",
)


def secret(variable: str) -> str | None:
    if value := os.environ.get(variable):
        return value
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        return Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError):
        # The value is not quoted: it may be the secret, put in the wrong variable.
        raise click.ClickException(f"the file named in {variable}_FILE cannot be read as text") from None


def connect(redis_url: str) -> "Connection":
    from ..monitor.store.connection import Connection

    return Connection(redis_url, secret("MOODWIRE_REDIS_PASSWORD"))


def kafka_options(default: str | None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Passes the command one argument, `kafka`: the settings, or None if no broker is named."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @option("--kafka", metavar="HOST:PORT", default=default, help="Brokers, separated by commas.")
        @option("--kafka-topic", default="posts", help="The topic of posts.")
        @option("--kafka-tls", is_flag=True, help="Connect with TLS.")
        @option("--kafka-ca-file", metavar="PEM", help="Connect with TLS, trusting this authority.")
        @option(
            "--kafka-sasl",
            type=click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], case_sensitive=False),
            help="Log in. The password goes in MOODWIRE_KAFKA_PASSWORD or MOODWIRE_KAFKA_PASSWORD_FILE.",
        )
        @option("--kafka-username", help="Who logs in.")
        @wraps(command)
        def with_settings(kafka: str | None, **arguments: Any) -> Any:
            names = ("topic", "tls", "ca_file", "sasl", "username")
            given = {name: arguments.pop(f"kafka_{name}") for name in names}
            if not kafka:
                return command(kafka=None, **arguments)
            from ..ingest.kafka.settings import KafkaSettings

            password = secret("MOODWIRE_KAFKA_PASSWORD")
            return command(kafka=KafkaSettings(kafka, password=password, **given), **arguments)

        return with_settings

    return decorate
