"""Times as people and programs write them, to Unix milliseconds. Each value is read alone, with no guess."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from typing import NamedTuple, cast

import polars as pl

from .dates import SPREADSHEET_DAYS, SPREADSHEET_EPOCH, DateOrder, named_zone, readings
from .items import nulls

_DAY_MS = 86_400_000
_HOUR_MS = 3_600_000
_YEAR_9999_ENDS_MS = 253_402_300_799_999
_UNIX_EPOCH = date(1970, 1, 1)
_SERIALS = SPREADSHEET_DAYS.start, SPREADSHEET_DAYS.stop
_NO_TIME = ["", "-", "n/a", "na", "nan", "nat", "none", "null", "#n/a", "\\n"]
_MAX_ZONE_WORDS = 7

# These tell whether a time can take a time of day, and a zone, from columns of their own.
IS_TIME_OF_DAY = r"^\s*(?:[0-9]{1,2}:[0-9]{2}|(?:[01][0-9]|2[0-3])\.[0-5][0-9](?:$|[^0-9]))"
HAS_TIME_OF_DAY = r"[0-9]:[0-9]{2}|[0-9],? [0-9]{1,2}\.[0-9]{2}(?:\.[0-9]{2})?(?:$|\s)"
HAS_OFFSET = r"(?i):[0-9.]+\s?(?:z|utc|gmt|[+-][0-9])"
IS_DATE = r"[^0-9.]|\..*\.|^(?:[0-9]{8}|[0-9]{5}(?:\.0+)?)$"  # And not a Unix time.
MIDNIGHT = r"[T ]00:00(?::00(?:\.0+)?)?$"  # How a spreadsheet may show a date.

_TIME_OF_DAY = (
    r"t?(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"(?:\s*(?<half>[ap])\.?\s?m\b\.?|\s*(?:uhr|hrs?|h)\b)?"
)
_COMPACT = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])"
_NOT_UNIX = _COMPACT + "(?:[0-9]{4}|[0-9]{6})?$|^(?:19|20)[0-9]{2}(?:[01][0-9])?$"  # 20240131, 2024, 202401
_AFTER_A_DATE = r"([0-9]{4}|[./-][0-9]{1,2}[./-][0-9]{2})(\.?,?\s+(?:[^\s0-9]{1,3}\s+)?[0-9]{1,2})"
# Rarer ways to write the time of day, each with the usual one.
_REWRITES = (
    (_COMPACT + "t?([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6"),
    (_COMPACT + "([0-9]{2})([0-9]{2})$", "$1-$2-$3 $4:$5"),
    (_AFTER_A_DATE + r"\.([0-9]{2})\.([0-9]{2})", "$1$2:$3:$4"),
    (_AFTER_A_DATE + r"[.h]([0-9]{2})", "$1$2:$3"),
    (r"(?:上午|午前|오전)\s*([0-9:]+)", " $1 am"),
    (r"(?:下午|午後|오후)\s*([0-9:]+)", " $1 pm"),
)
_COMMENT = re.compile(r"\(.*\)|\[.*\]")  # Such as "(Central European Time)".
_RFC_822_DATE = re.compile(r"[0-9] [a-z]{3} [0-9]{4} $")


@dataclass(frozen=True)
class TimeOptions:
    """How to read what a time leaves unsaid. With no `date_order`, 03/04/2024 is unreadable."""

    timezone: str = "UTC"
    date_order: DateOrder | None = None
    time_format: str | None = None  # For `strptime`. It is tried first.


_IN_UTC = TimeOptions()


class Times(NamedTuple):
    unix_ms: pl.Series
    written_ms: pl.Series  # The same, but with a time that names no zone taken as UTC.
    unreadable: pl.Series  # Something is written that is no time from 1970 to 9999.


# A parser gives milliseconds where it can read the time, and whether they are of a clock with no zone.
_Parsed = tuple[pl.Series, pl.Series | bool]
_Parser = Callable[[pl.Series, TimeOptions], _Parsed]


def parse_times(written: pl.Series, options: TimeOptions = _IN_UTC) -> Times:
    written_ms = nulls("", pl.Int64(), len(written))
    if written.null_count() == len(written):
        return Times(written_ms, written_ms, written.is_not_null())
    is_local = None if options.timezone == "UTC" else written_ms.is_not_null()
    unread = written.is_not_null()
    # Each parser gets what is left, so that one odd value does not slow the others.
    for parse in _parsers(written, options):
        if is_local is None and unread.all():
            written_ms, _ = parse(written, options)
        else:
            rows = unread.arg_true()
            found_ms, found_local = parse(written.gather(rows), options)
            written_ms.scatter(rows, found_ms)
            if is_local is not None:
                is_local.scatter(rows, found_local)
        unread &= written_ms.is_null()
        if not unread.any():
            break
    else:
        unread &= ~written.str.strip_chars().str.to_lowercase().is_in(_NO_TIME).fill_null(True)
    unix_ms = written_ms
    if is_local is not None:
        local_ms = _from_zone(pl.lit(written_ms), options.timezone)
        unix_ms = pl.select(pl.when(is_local).then(local_ms).otherwise(written_ms)).to_series()
    if not 0 <= cast(int, unix_ms.min() or 0) <= cast(int, unix_ms.max() or 0) <= _YEAR_9999_ENDS_MS:
        absurd = ~unix_ms.is_between(0, _YEAR_9999_ENDS_MS).fill_null(True)
        return Times(unix_ms.set(absurd, None), written_ms.set(absurd, None), unread | absurd)
    return Times(unix_ms, written_ms, unread)


def _parsers(written: pl.Series, options: TimeOptions) -> list[_Parser]:
    """The quick parsers agree wherever two can read a time, so the one that fits the first goes first."""
    first: str = written[0] or written.drop_nulls()[0]
    quick = sorted(_QUICK_PARSERS, key=lambda shape: not re.match(shape, first))
    return [*([_in_format] if options.time_format else []), *map(_QUICK_PARSERS.__getitem__, quick), _spelled]


def _strptime(written: pl.Series, _: TimeOptions, *, times: pl.Expr, is_local: bool) -> _Parsed:
    return written.to_frame("written").select(times).to_series(), is_local


def _layout(shape: str, layout: str, *, swap: tuple[str, str] | None = None) -> tuple[str, _Parser]:
    """Only what has the `shape` is parsed: failing is slow, and `%Y` would take the 24 of 24-03-04."""
    written = pl.col("written")
    likely = pl.when(written.str.contains(shape)).then(
        written.str.replace(*swap, literal=True) if swap else written
    )
    times = likely.str.to_datetime(layout, time_unit="ms", strict=False, cache=False).to_physical()
    return shape, partial(_strptime, times=times, is_local="z" not in layout.lower())


def _unix(written: pl.Series, _: TimeOptions) -> _Parsed:
    """Seconds, or milli-, micro- or nanoseconds: from 1973 to 5138 the size tells which."""
    number = pl.col("written").str.strip_chars().cast(pl.Float64, strict=False)
    times_ms = (
        pl.when(pl.col("written").str.contains(_NOT_UNIX) | number.is_between(*_SERIALS))
        .then(None)
        .when(number < 1e11)
        .then((number * 1e3).round())
        .when(number < 1e14)
        .then(number)
        .when(number < 1e17)
        .then(number // 1e3)
        .when(number < 1e20)
        .then(number // 1e6)
    )
    return written.to_frame("written").select(times_ms.cast(pl.Int64, strict=False)).to_series(), False


# polars reads a layout of fixed width six times as fast as one with an optional fraction.
_ISO, _CLOCK = r"^[0-9]{4}-[0-9-]{5}", r"[0-9:]{8}"
_QUICK_PARSERS: dict[str, _Parser] = dict(
    [
        _layout(rf"{_ISO}T{_CLOCK}\.[0-9]{{3}}Z$", "%Y-%m-%dT%H:%M:%S.%3fZ"),
        _layout(rf"{_ISO}T{_CLOCK}Z$", "%Y-%m-%dT%H:%M:%SZ"),
        _layout(rf"{_ISO}[T ]{_CLOCK}$", "%Y-%m-%d %H:%M:%S", swap=("T", " ")),
        _layout(rf"{_ISO}[T ]{_CLOCK}\.[0-9]+$", "%Y-%m-%d %H:%M:%S%.f", swap=("T", " ")),
        (r"^[0-9]{9}", _unix),
        _layout(rf"{_ISO}[T ]{_CLOCK}[.0-9]*(?:Z|[+-][0-9:]+)$", "%Y-%m-%d %H:%M:%S%.f%#z", swap=("T", " ")),
        _layout(r"^[A-Za-z]{3}, [0-9]+ [A-Za-z]{3} [0-9]{4} ", "%a, %d %b %Y %T %z", swap=("GMT", "+0000")),
        _layout(rf"^[A-Za-z ]{{8}}[0-9]{{2}} {_CLOCK} [+-][0-9]{{4}} [0-9]{{4}}$", "%a %b %d %T %z %Y"),
    ]
)


def _in_format(written: pl.Series, options: TimeOptions) -> _Parsed:
    def read(text: str) -> tuple[int | None, bool]:
        try:
            moment = datetime.strptime(text.strip(), options.time_format or "")  # noqa: DTZ007
        except ValueError:
            return None, False
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000), not moment.tzinfo

    found = pl.DataFrame(map(read, written), {"ms": pl.Int64, "is_local": pl.Boolean}, orient="row")
    return found["ms"], found["is_local"]


def _spelled(written: pl.Series, options: TimeOptions) -> _Parsed:
    """Any date with any time of day. A batch has few different days and zones, so Python reads those."""
    tidy = written.str.head(100).str.strip_chars().str.to_lowercase()
    if not tidy.str.contains(r"[\st,][0-9]{1,2}:[0-9]{2}").all() or not tidy.str.contains(r"^[ -~]*$").all():
        for rare, usual in _REWRITES:
            tidy = tidy.str.replace(rare, usual)
    around = tidy.str.replace(_TIME_OF_DAY, "\0").alias("around")
    days = pl.DataFrame(
        [(each, *_day_and_zone(each, options)) for each in around.unique()],
        {"around": pl.String, "day_ms": pl.Int64, "offset_ms": pl.Int64, "zone": pl.String},
        orient="row",
    )
    parts = tidy.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    parts = parts.with_columns(around, serial=tidy.str.replace(",", ".").cast(pl.Float64, strict=False))
    parts = parts.join(days, on="around", how="left", maintain_order="left")

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half, serial = pl.col("half"), pl.col("serial")
    hour = pl.when(half.is_null() | (number("hour") > 12)).then(number("hour"))
    hour = hour.otherwise(number("hour") % 12 + 12 * (half == "p").cast(pl.Int64))
    second_ms = (pl.col("second").str.replace(",", ".").cast(pl.Float64) * 1e3 + 1e-6).cast(pl.Int64)
    clock_ms = (
        pl.when(serial.is_between(*_SERIALS))
        .then(
            ((serial - (_UNIX_EPOCH - SPREADSHEET_EPOCH).days) * 86_400).round().cast(pl.Int64, strict=False)
            * 1000
        )
        .when(hour < 24)
        .then(pl.col("day_ms") + hour * _HOUR_MS + number("minute") * 60_000 + second_ms.fill_null(0))
    )
    parts = parts.select("offset_ms", "zone", ms=clock_ms - pl.col("offset_ms").fill_null(0))
    for zone in days["zone"].drop_nulls().unique():
        parts = parts.with_columns(
            ms=pl.when(pl.col("zone") == zone).then(_from_zone(pl.col("ms"), zone)).otherwise("ms")
        )
    return parts["ms"], parts["offset_ms"].is_null() & parts["zone"].is_null()


@lru_cache(maxsize=16_384)
def _day_and_zone(around: str, options: TimeOptions) -> tuple[int | None, int | None, str | None]:
    """The day's start, and an offset or an IANA zone, from the text before and after the time of day.

    The zone follows the time of day, and the rest of the date may follow the zone, as a year often does.
    """
    before, _, after = _COMMENT.sub(" ", around).partition("\0")
    words = after.split()
    for count in range(min(len(words), _MAX_ZONE_WORDS) + 1):
        name = " ".join(words[:count]).rstrip(",")
        zone = named_zone(name, options.timezone) if count else None
        if zone is None and name == "cst" and _RFC_822_DATE.search(before):  # That standard defines it.
            zone = -6
        days = set(readings(" ".join([before, *words[count:]]), options.date_order).values())
        if len(days) == 1 and (zone is not None or not count):
            day_ms = (days.pop() - _UNIX_EPOCH).days * _DAY_MS
            if isinstance(zone, str):
                return day_ms, None, zone
            return day_ms, None if zone is None else round(zone * _HOUR_MS), None
    return None, None, None


def _from_zone(clock_ms: pl.Expr, timezone: str) -> pl.Expr:
    def in_zone(ms: pl.Expr) -> pl.Expr:
        clock = ms.clip(-_DAY_MS, _YEAR_9999_ENDS_MS + _DAY_MS).cast(pl.Datetime("ms"))
        return clock.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").to_physical()

    # An hour that the clocks skipped is read by the offset that held before it.
    return pl.coalesce(in_zone(clock_ms), in_zone(clock_ms - _HOUR_MS) + _HOUR_MS)
