"""The options of the commands that send notifications, and `test-notify`."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .options import LINE, option

if TYPE_CHECKING:
    from ..monitor.counts.connection import Connection
    from ..monitor.read.reader import Reader
    from ..monitor.services.notifier.delivery import Routes

Result = TypeVar("Result")

_urls_option = option(
    "--notify",
    "urls",
    type=LINE,
    multiple=True,
    metavar="URL",
    help="An Apprise URL to tell of each story. Repeatable. It is a secret, so prefer MOODWIRE_NOTIFY_FILE.",
)
topics_file_option = option(
    "--topics",
    "topics_file",
    type=click.Path(path_type=Path),
    help="A topics file, for the receivers, rules and digests of its [notify.NAME] tables.",
)


@dataclass(frozen=True)
class NotifyOptions:
    routes: "Routes"
    public_url: str | None

    def running(
        self, reader: "Reader", connection: "Connection", address: str
    ) -> AbstractContextManager[None]:
        from ..monitor.services.notifier.delivery import notifying

        return notifying(self.routes, reader, connection, self.public_url or address)


def notify_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Adds the options to a command, which gets them as one argument, `notify: NotifyOptions`."""

    @_urls_option
    @option(
        "--digest", metavar="WHEN", help='Also send a summary, as in "daily 9:00 UTC" or "monday 9:00 CET".'
    )
    @option("--public-url", metavar="URL", help="The page's address, for links. Default: where it listens.")
    @wraps(command)
    def with_notify(
        *, urls: tuple[str, ...], digest: str | None, public_url: str | None, **given: Any
    ) -> Result:
        if public_url and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", public_url):
            raise click.ClickException("write --public-url as in https://mood.example.org")
        routes = _routes(urls, digest, given.get("topics_file"))
        if digest and not routes.receivers:
            raise click.ClickException("--digest needs a receiver: give --notify URL")
        return command(notify=NotifyOptions(routes, public_url), **given)

    return with_notify


@click.command("test-notify")
@_urls_option
@topics_file_option
def test_notify(urls: tuple[str, ...], topics_file: Path | None) -> None:
    """Send a test message to every receiver."""
    from ..monitor.services.notifier.receivers import Message

    receivers = _routes(urls, None, topics_file).receivers.values()
    if not receivers:
        raise click.ClickException("give --notify URL, or a --topics file that has receivers")
    message = Message("A test from moodwire", "Stories, rules and digests will arrive here.")
    taken = [receiver.send(message) for receiver in receivers]
    for receiver, is_taken in zip(receivers, taken, strict=True):
        click.echo(f"{receiver.name}: {'sent' if is_taken else 'failed'}")
    if not all(taken):
        raise click.ClickException("check each failed receiver's URL, and that this machine can reach it")


def _routes(urls: tuple[str, ...], digest: str | None, topics_file: Path | None) -> "Routes":
    from ..ingest.environment import secret
    from ..monitor.services.notifier.delivery import Routes
    from ..monitor.topics.alerts import parse_schedule

    lines = (line.strip() for line in urls or (secret("MOODWIRE_NOTIFY") or "").splitlines())
    return Routes([line for line in lines if line], parse_schedule(digest) if digest else None, topics_file)
