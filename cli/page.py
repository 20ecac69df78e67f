"""The options of the commands that serve the page."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .options import host_option, option

if TYPE_CHECKING:
    from ..monitor.web.access import Access

Result = TypeVar("Result")


@dataclass(frozen=True)
class PageOptions:
    host: str
    port: int
    access: "Access"


def page_options(*, trusts_loopback: bool) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Adds the options to a command, which gets them as one argument, `page: PageOptions`."""

    def decorate(command: Callable[..., Result]) -> Callable[..., Result]:
        @host_option
        @option(
            "--port", type=click.IntRange(0, 65535), default=8000, help="The page's port. 0 takes a free one."
        )
        @option(
            "--host-name",
            "host_names",
            multiple=True,
            metavar="NAME",
            help="A domain name by which the page is reached, such as a proxy's. Repeatable.",
        )
        @option("--guard-reading", is_flag=True, help="Ask for MOODWIRE_TOKEN to read, not only to write.")
        @wraps(command)
        def with_page(
            *, host: str, port: int, host_names: tuple[str, ...], guard_reading: bool, **settings: Any
        ) -> Result:
            from ..ingest.environment import secret
            from ..monitor.web.access import Access

            token = secret("MOODWIRE_TOKEN")
            if guard_reading and not token:
                raise click.ClickException("--guard-reading needs MOODWIRE_TOKEN or MOODWIRE_TOKEN_FILE")
            access = Access(host_names, token, guard_reading, trusts_loopback)
            return command(page=PageOptions(host, port, access), **settings)

        return with_page

    return decorate
