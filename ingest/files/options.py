"""What a file cannot say of itself."""

from dataclasses import dataclass

import polars as pl

from ..items import SourceError
from ..platforms.fields import Fields
from ..platforms.times import DateOrder


@dataclass(frozen=True)
class ReadOptions:
    text_field: str | None = None
    time_field: str | None = None
    id_field: str | None = None
    timezone: str = "UTC"  # Of the times that name no zone.
    date_order: DateOrder | None = None
    encoding: str | None = None  # Of the files that declare none. UTF-8 by default.
    reposts: bool = True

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

    @property
    def fields(self) -> Fields:
        return Fields(self.text_field, self.time_field, self.id_field)
