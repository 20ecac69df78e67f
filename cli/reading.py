"""The options that say how to read files, for every command that takes posts."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .options import option

if TYPE_CHECKING:
    from ..ingest.files import ReadOptions
    from .progress import Reading

Result = TypeVar("Result")


class _FieldName(click.types.StringParamType):
    envvar_list_splitter = ","  # A name may have spaces in it.


_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "text_field": option("--text-field", metavar="NAME", help="The column or key with the text, if unusual."),
    "time_field": option("--time-field", metavar="NAME", help="The column or key with the time, or 'none'."),
    "id_field": option("--id-field", metavar="NAME", help="The column or key with the id, or 'none'."),
    "author_field": option(
        "--author-field", metavar="NAME", help="The column or key with the author, or 'none'."
    ),
    "keep_fields": option(
        "--keep-field",
        "keep_fields",
        type=_FieldName(),
        multiple=True,
        metavar="NAME",
        help="A column or key of your own to keep with each post. Repeatable.",
    ),
    "time_format": option("--time-format", metavar="FORMAT", help="Of unusual times, like '%d.%m.%Y %Hh%M'."),
    "timezone": option(
        "--timezone",
        metavar="ZONE",
        default="UTC",
        help="The zone of times that name none, and of an archive's days, such as Asia/Almaty.",
    ),
    "date_order": option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read a date like 03/04/2024."
    ),
    "encoding": option("--encoding", metavar="NAME", help="Of files that are not UTF-8, such as cp1251."),
    "no_reposts": option("--no-reposts", is_flag=True, help="Leave out retweets, boosts and forwards."),
}


def reading_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Add the options to a command, which gets them as one argument, `reading: ReadOptions`."""

    @wraps(command)
    def with_reading(*arguments: Any, **settings: Any) -> Result:
        from ..ingest.files import ReadOptions

        given = {name: settings.pop(name) for name in _OPTIONS}
        reading = ReadOptions(reposts=not given.pop("no_reposts"), **given)
        return command(*arguments, reading=reading, **settings)

    decorated: Callable[..., Result] = with_reading
    for add_option in reversed(_OPTIONS.values()):
        decorated = add_option(decorated)
    return decorated


def read_files(files: tuple[str, ...], reading: "ReadOptions", *, progress: bool) -> "Reading":
    from ..ingest.files import open_archives
    from .progress import Reading

    archives = open_archives(files, reading)
    sizes = [archive.size_bytes for archive in archives if archive.size_bytes is not None]

    def done() -> tuple[int, int | None]:
        return sum(archive.position_bytes for archive in archives), sum(sizes) if sizes else None

    return Reading(archives, done if progress else None)
