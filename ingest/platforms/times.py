"""Times as people and programs write them, to Unix milliseconds. Each value is read alone, with no guess."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Literal

import polars as pl

DateOrder = Literal["dmy", "mdy", "ymd"]

_DAY_MS = 86_400_000
_HOUR_MS = 3_600_000
_YEAR_9999_ENDS_MS = 253_402_300_799_999
_EXCEL_DAYS_TO_1970 = 25_569
_NO_TIME = ["", "-", "n/a", "na", "nan", "nat", "none", "null", "#n/a", "\\n"]

# Only names that stand for one offset wherever posts come from, and the American ones of RFC 822.
_ZONE_HOURS = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "msk": 3, "мск": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_TIME_OF_DAY = (
    r"t?(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"(?:\s*(?<half>[ap])\.?m\b\.?)?"
    rf"(?:\s*(?<zone>{'|'.join(_ZONE_HOURS)})\b)?"
    r"(?:\s*(?<sign>[+-])(?<zone_hours>[01]?[0-9]):?(?<zone_minutes>[0-5][0-9])?\b)?"
)
_COMPACT = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])"
_NOT_UNIX = _COMPACT + "(?:[0-9]{4}|[0-9]{6})?$|^(?:19|20)[0-9]{2}(?:[01][0-9])?$"  # 20240131, 2024, 202401


@dataclass(frozen=True)
class Clock:
    """How to read what a time leaves unsaid. With no `date_order`, 03/04/2024 is unreadable."""

    timezone: str = "UTC"
    date_order: DateOrder | None = None


ISO_CLOCK = Clock()


def parse_times(written: pl.Series, clock: Clock) -> tuple[pl.Series, pl.Series]:
    """The times in Unix milliseconds, and where something is written that is no time from 1970 to 9999."""
    times_ms = pl.Series(dtype=pl.Int64).clear(len(written))
    unread = written.is_not_null()
    # Quickest first, and each on what is left, so that one odd value does not slow the others.
    for parse in (_iso_utc, _iso_utc_seconds, _iso_local, _unix, _iso, _spelled):
        if not unread.any():
            break
        rows = unread.arg_true()
        found_ms = parse(written.gather(rows), clock)
        times_ms = times_ms.scatter(rows, found_ms)
        unread &= times_ms.is_null()
    if unread.any():
        unread &= ~written.str.strip_chars().str.to_lowercase().is_in(_NO_TIME).fill_null(True)
    absurd = ~times_ms.is_between(0, _YEAR_9999_ENDS_MS).fill_null(True)
    return times_ms.set(absurd, None) if absurd.any() else times_ms, unread | absurd


def _strptime(written: pl.Series, layout: str, shape: str = "") -> pl.Series:
    # Failing is slower than parsing, and `%Y` alone would take the 24 of 24-03-04 for a year.
    column = pl.col(written.name)
    likely = pl.when(column.str.contains(r"^[0-9]{4}-" + shape)).then(column)
    times = likely.str.to_datetime(layout, time_unit="ms", strict=False, cache=False)
    return written.to_frame().select(times.to_physical()).to_series()


def _iso_utc(written: pl.Series, clock: Clock) -> pl.Series:
    # polars reads a layout of fixed width six times as fast as one with an optional fraction.
    return _strptime(written, "%Y-%m-%dT%H:%M:%S.%3fZ", r"[0-9T:-]{14}\.[0-9]{3}Z$")


def _iso_utc_seconds(written: pl.Series, clock: Clock) -> pl.Series:
    return _strptime(written, "%Y-%m-%dT%H:%M:%SZ", r"[0-9T:-]{14}Z$")


def _iso_local(written: pl.Series, clock: Clock) -> pl.Series:
    wall_ms = _strptime(written.str.replace("T", " ", literal=True), "%Y-%m-%d %H:%M:%S")
    return pl.select(_from_zone(pl.lit(wall_ms), clock)).to_series() if wall_ms.count() else wall_ms


def _iso(written: pl.Series, clock: Clock) -> pl.Series:
    return _strptime(written, "%Y-%m-%dT%H:%M:%S%.f%#z")


def _unix(written: pl.Series, clock: Clock) -> pl.Series:
    """Seconds, or milli-, micro- or nanoseconds: from 1973 to 5138 the size tells which."""
    number = pl.col("written").str.strip_chars().cast(pl.Float64, strict=False)
    times_ms = (
        pl.when(pl.col("written").str.contains(_NOT_UNIX) | number.is_between(3e4, 7e4))
        .then(None)  # The second is a spreadsheet's count of days.
        .when(number < 1e11)
        .then((number * 1e3).round())
        .when(number < 1e14)
        .then(number)
        .when(number < 1e17)
        .then(number // 1e3)
        .when(number < 1e20)
        .then(number // 1e6)
    )
    return written.to_frame("written").select(times_ms.cast(pl.Int64, strict=False)).to_series()


def _spelled(written: pl.Series, clock: Clock) -> pl.Series:
    """Any date with any time of day. A batch has few different dates, so those are read one by one."""
    tidy = written.str.head(100).str.strip_chars().str.to_lowercase()
    tidy = tidy.str.replace(_COMPACT + "t?([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6")
    tidy = tidy.str.replace(_COMPACT + "([0-9]{2})([0-9]{2})$", "$1-$2-$3 $4:$5")
    dates = tidy.str.replace(_TIME_OF_DAY, " ")
    days = {date: days_since_1970(date, clock.date_order) for date in dates.unique()}
    parts = tidy.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    parts = parts.with_columns(
        days=dates.replace_strict(days, return_dtype=pl.Int64),
        serial=tidy.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False),
    )

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half, serial = pl.col("half"), pl.col("serial")
    hour = pl.when(half.is_null() | (number("hour") > 12)).then(number("hour"))
    hour = hour.otherwise(number("hour") % 12 + 12 * (half == "p").cast(pl.Int64))
    second_ms = (pl.col("second").str.replace(",", ".").cast(pl.Float64) * 1e3 + 1e-6).cast(pl.Int64)
    wall_ms = (
        pl.when(serial.is_between(3e4, 7e4))
        .then(((serial - _EXCEL_DAYS_TO_1970) * 86_400).round().cast(pl.Int64, strict=False) * 1000)
        .when(hour < 24)
        .then(pl.col("days") * _DAY_MS + hour * _HOUR_MS + number("minute") * 60_000 + second_ms.fill_null(0))
    )
    offset_ms = pl.coalesce(
        (pl.col("sign") + "1").cast(pl.Int64) * (number("zone_hours") * 60 + number("zone_minutes")) * 60_000,
        pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * _HOUR_MS,
    )
    parts = parts.select(wall_ms=wall_ms, offset_ms=offset_ms)
    wall_ms = pl.col("wall_ms")
    # An hour that the clocks skipped is read by the offset that held before it.
    local_ms = pl.coalesce(_from_zone(wall_ms, clock), _from_zone(wall_ms - _HOUR_MS, clock) + _HOUR_MS)
    return parts.select(pl.coalesce(wall_ms - pl.col("offset_ms"), local_ms)).to_series()


def _from_zone(wall_ms: pl.Expr, clock: Clock) -> pl.Expr:
    wall = wall_ms.cast(pl.Datetime("ms"))
    return wall.dt.replace_time_zone(clock.timezone, ambiguous="earliest", non_existent="null").to_physical()


_MONTHS = (
    "jan|янв|қаңтар",
    "feb|фев|ақпан",
    "mar|мар|наурыз",
    "apr|апр|сәуір",
    "may|ма[йя]|мамыр",
    "jun|июн|маусым",
    "jul|июл|шілде",
    "aug|авг|тамыз",
    "sep|сен|қыркүйек",
    "oct|окт|қазан",
    "nov|ноя|қараша",
    "dec|дек|желтоқсан",
)
_MONTH = re.compile("|".join(f"({names})" for names in _MONTHS))
# A comment such as "(Central European Time)", weekdays, and the small words between the parts.
_FILLER = re.compile(
    r"\(.*\)|\[.*\]|(?<=\d)(?:st|nd|rd|th)\b|(?<![^\W\d])(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|г|года|в|ж)\b"
)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")


def days_since_1970(written: str, order: DateOrder | None) -> int | None:
    """None unless the lower-case text names one day and nothing else."""
    days = set(readings(written, order).values())
    return (days.pop() - date(1970, 1, 1)).days if len(days) == 1 else None


@lru_cache(maxsize=16_384)
def readings(written: str, order: DateOrder | None) -> dict[DateOrder | None, date]:
    """The day that the text names in each order that fits; under None if its spelling leaves no choice."""
    written = _FILLER.sub(" ", written)
    if compact := re.fullmatch(r"\s*([0-9]{4})([0-9]{2})([0-9]{2})\s*", written):
        written = "-".join(compact.groups())
    numbers: list[str] = re.findall(r"[0-9]+", written)
    words: list[str] = re.findall(r"[^\W0-9]+|:", written)
    candidates: dict[DateOrder | None, dict[str, str]] = {}
    if len(words) == 1 and len(numbers) == 2 and (month := _MONTH.match(words[0])):
        layout = "yd" if len(numbers[0]) == 4 else "dy"
        candidates[None] = dict(zip(layout, numbers, strict=True), m=str(month.lastindex))
    elif not words and len(numbers) == 3:
        if len(numbers[0]) == 4:
            candidates[None] = dict(zip("ymd", numbers, strict=True))
        elif order is None and written.count(".") >= 2:  # No country writes the month first with dots.
            candidates[None] = dict(zip("dmy", numbers, strict=True))
        else:
            orders = (order,) if order else _ORDERS if "-" in written else _ORDERS[:2]  # 24-03-04
            candidates = {each: dict(zip(each, numbers, strict=True)) for each in orders}
    return {each: day for each, parts in candidates.items() if (day := _date(parts))}


def _date(parts: dict[str, str]) -> date | None:
    if len(parts["y"]) not in (2, 4) or len(parts["m"]) > 2 or len(parts["d"]) > 2:
        return None
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return None
