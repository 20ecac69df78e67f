"""What only a whole file can settle: the order of its dates, and whether it holds any post."""

import re
from collections.abc import Iterator

import polars as pl

from ..dates import AMBIGUOUS_ZONES, DateOrder, readings
from ..items import SourceError
from ..posts import to_items
from ..times import TimeOptions, parse_times
from .options import ReadOptions

MAX_UNSETTLED_BYTES = 200 * 1024 * 1024
_ENOUGH_TO_JUDGE = 100  # Malformed items, with no other before them.

_NUMERIC_DATE = r"(?:^|[^0-9:/.-])([0-9]{1,2}[/ -][0-9]{1,2}[/ -](?:[0-9]{4}|[0-9]{2}))(?:[^0-9:]|$)"
_AMBIGUOUS_ZONE = re.compile(rf"(?i)\b(?:{'|'.join(AMBIGUOUS_ZONES)})\b")


class NoPosts(SourceError):
    """A file holds nothing broken, but no post either. Among other files it is only passed over."""


def checked_items(raw_frames: Iterator[pl.DataFrame], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Items with their `file_row`. Beside them are `doubtful_id`, and `written_ms` as in `Times`.

    A file in which every item is malformed needs an option, not a count of drops, so it is an error.
    """
    held: list[pl.DataFrame] = []
    first_error, is_sound = None, False
    for raw, order in _with_date_order(raw_frames, options):
        times = parse_times(raw["created_at"], TimeOptions(options.timezone, order, options.time_format))
        items = to_items(raw, times).with_columns(
            raw["file_row"], raw["doubtful_id"], written_ms=times.written_ms
        )
        held.append(items)
        is_sound = is_sound or not items["dropped"].is_in(["malformed", "empty"]).fill_null(False).all()
        if not (is_sound or first_error) and len(broken := (items["dropped"] == "malformed").arg_true()):
            first_error = _advice(
                items["detail"][broken[0]], raw["created_at"][broken[0]], is_time=times.unreadable[broken[0]]
            )
        if is_sound or not first_error:
            yield from held
            held = []
        elif sum((each["dropped"] == "malformed").sum() for each in held) >= _ENOUGH_TO_JUDGE:
            break
    if first_error and not is_sound:
        raise SourceError(first_error)


def _advice(detail: str, written_time: str | None, *, is_time: bool) -> str:
    if not is_time:
        return detail
    if zone := _AMBIGUOUS_ZONE.search(written_time or ""):
        return f"{detail}: {zone[0]} stands for more than one zone; say which with --timezone"
    return f"{detail} or any other: give its --time-format, or give --time-field another field, or 'none'"


def _with_date_order(
    raw_frames: Iterator[pl.DataFrame], options: ReadOptions
) -> Iterator[tuple[pl.DataFrame, DateOrder | None]]:
    """Holds 03/04/2024 back until a date such as 13/04/2024 shows how this file writes them."""
    if options.date_order or options.time_format:
        for raw in raw_frames:
            yield raw, options.date_order
        return
    orders: set[DateOrder | None] = {"dmy", "mdy", "ymd"}
    held: list[pl.DataFrame] = []
    ambiguous: list[str] = []
    any_seen = False
    for raw in raw_frames:
        written = raw["created_at"]
        dates = written.filter(written.str.contains(_NUMERIC_DATE)).str.extract(_NUMERIC_DATE)
        dates = dates.unique(maintain_order=True)
        if _may_have_the_year_first(dates):
            raise _ask_for_order(f"dates such as '{dates[0]}' may have the year first")
        for date in (each for each in dates if readings(each, None)):
            orders &= readings(date, None).keys()
            ambiguous.append(date)
            any_seen = True
            if not orders:
                raise _ask_for_order(f"some dates have the day first and some the month, such as '{date}'")
        ambiguous = [
            date
            for date in dict.fromkeys(ambiguous)
            if len({readings(date, None)[each] for each in orders}) > 1
        ]
        held.append(raw)
        if not ambiguous:
            for each in held:
                yield each, min(orders, key=str) if any_seen else None
            held = []
        elif sum(each.estimated_size() for each in held) > MAX_UNSETTLED_BYTES:
            break
    if ambiguous:
        raise _ask_for_order(f"the date '{ambiguous[0]}' is ambiguous")


def _may_have_the_year_first(dates: pl.Series) -> bool:
    """24/03/14 is nearly always 24 March. Beside 24/03/15 and 24/03/16, it is hardly so year after year."""
    parts = [date.split("/") for date in dates if re.fullmatch(r"[1-3][0-9]/[0-9]{2}/[0-3][0-9]", date)]
    firsts, lasts = {each[0] for each in parts}, {each[2] for each in parts}
    return len(parts) == len(dates) and len(lasts) > max(2, 2 * len(firsts))


def _ask_for_order(cause: str) -> SourceError:
    return SourceError(f"{cause}: say --date-order dmy (day first), mdy (month first) or ymd")
