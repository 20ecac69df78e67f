"""What only a whole file can settle: the order of its dates, and whether its fields were found at all."""

from collections.abc import Iterator

import polars as pl

from ..items import SourceError
from ..platforms.fields import FIELDS_PROBLEM
from ..platforms.posts import UNREADABLE_TIME, finish
from ..platforms.times import Clock, DateOrder, readings
from .options import ReadOptions

MAX_UNSETTLED_BYTES = 200 * 1024 * 1024
_ENOUGH_TO_JUDGE = 100

_NUMERIC_DATE = r"(?:^|[^0-9:/.-])([0-9]{1,2}[/ -][0-9]{1,2}[/ -](?:[0-9]{4}|[0-9]{2}))(?:[^0-9:]|$)"


def finished(drafts: Iterator[pl.DataFrame], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The drafts as items, still with their `place`."""
    frames = (
        finish(draft, Clock(options.timezone, order)).with_columns(draft["place"])
        for draft, order in _with_date_order(drafts, options.date_order)
    )
    return _unless_hopeless(frames)


def _with_date_order(
    drafts: Iterator[pl.DataFrame], given: DateOrder | None
) -> Iterator[tuple[pl.DataFrame, DateOrder | None]]:
    """Holds 03/04/2024 back until a date such as 13/04/2024 shows how this file writes them."""
    if given:
        for draft in drafts:
            yield draft, given
        return
    orders: set[DateOrder | None] = {"dmy", "mdy", "ymd"}
    held: list[pl.DataFrame] = []
    doubtful: list[str] = []
    any_seen = False
    for draft in drafts:
        written = draft["created_at"]
        dates = written.filter(written.str.contains(_NUMERIC_DATE)).str.extract(_NUMERIC_DATE)
        for date in (each for each in dates.unique(maintain_order=True) if readings(each, None)):
            orders &= readings(date, None).keys()
            doubtful.append(date)
            any_seen = True
            if not orders:
                raise _ask_for_order(f"some dates have the day first and some the month, such as '{date}'")
        doubtful = [
            date
            for date in dict.fromkeys(doubtful)
            if len({readings(date, None)[each] for each in orders}) > 1
        ]
        held.append(draft)
        if not doubtful:
            for each in held:
                yield each, min(orders, key=str) if any_seen else None
            held = []
        elif sum(each.estimated_size() for each in held) > MAX_UNSETTLED_BYTES:
            break
    if doubtful:
        raise _ask_for_order(f"the date '{doubtful[0]}' is ambiguous")


def _ask_for_order(cause: str) -> SourceError:
    return SourceError(f"{cause}: say --date-order dmy (day first), mdy (month first) or ymd")


def _unless_hopeless(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A file in which no item has a text, or none a readable time, needs an option, not a count of drops."""
    held = pl.DataFrame()
    for frame in frames:
        held = pl.concat([held, frame]) if len(held) else frame
        judged = held.filter(pl.col("dropped").ne_missing("empty"))
        if not judged["detail"].str.contains(f"{FIELDS_PROBLEM}|^{UNREADABLE_TIME}").fill_null(False).all():
            break
        if len(judged) >= _ENOUGH_TO_JUDGE:
            raise _hopeless(judged["detail"][0])
        if judged.is_empty():
            yield held
            held = pl.DataFrame()
    else:
        if len(held):
            raise _hopeless(held["detail"].drop_nulls()[0])
        return
    yield held
    yield from frames


def _hopeless(detail: str) -> SourceError:
    if detail.startswith(UNREADABLE_TIME):
        detail += " or any other: check --date-order, or give --time-field another field, or 'none'"
    return SourceError(detail)
