"""What a file cannot say of itself."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from ..dates import DateOrder
from ..items import SourceError

NO_FIELD = "none"


@dataclass(frozen=True)
class ReadOptions:
    text_field: str | None = None
    time_field: str | None = None  # `NO_FIELD` leaves the time out, and likewise the id and the author.
    id_field: str | None = None
    timezone: str = "UTC"  # Of the times that name no zone.
    date_order: DateOrder | None = None
    encoding: str | None = None  # Of the files that declare none. UTF-8 by default.
    reposts: bool = True
    author_field: str | None = None
    time_format: str | None = None
    keep_fields: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            pl.Series(dtype=pl.Datetime).dt.replace_time_zone(self.timezone)
        except pl.exceptions.PolarsError:
            raise SourceError(
                f"--timezone '{self.timezone}' is unknown: use a name like Asia/Almaty"
            ) from None
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SourceError(f"--encoding '{self.encoding}' is unknown: use a name like cp1251") from None
        if self.time_format and not _gives_a_day(self.time_format):
            raise SourceError(
                f"--time-format '{self.time_format}' names no year, month and day: "
                "write it as for strptime, like '%d.%m.%Y %H:%M'"
            )

    def named_fields(self) -> dict[str, str]:
        """The names that the user gave, by the part of a post that each holds."""
        named = {
            "text": self.text_field,
            "time": self.time_field,
            "id": self.id_field,
            "author": self.author_field,
        }
        return {part: name for part, name in named.items() if name is not None}

    def fingerprint(self) -> bytes:
        """Of all that decides which rows are posts. Stored cursors hold its hash, so it must never change."""
        names = ("text_field", "time_field", "id_field", "timezone", "date_order", "encoding", "reposts")
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"ReadOptions({settings}){self.time_format or ''}".encode()


def _gives_a_day(time_format: str) -> bool:
    moment = datetime(2024, 3, 14, tzinfo=UTC)
    try:
        return datetime.strptime(moment.strftime(time_format), time_format).date() == moment.date()  # noqa: DTZ007
    except (ValueError, re.error):
        return False
