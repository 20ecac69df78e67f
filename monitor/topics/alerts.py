"""What a topic asks to be told, as a `[notify.NAME]` table of the topics file gives it."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Literal, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from ...errors import MoodwireError

_WINDOWS = {"minute": "1m", "5 minutes": "5m", "hour": "1h", "day": "24h"}
_WINDOW = rf"(?:an?|per|in|in an?) ({'|'.join(_WINDOWS)})"
_LABEL = "(?:(negative|neutral|positive) )?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

Measure = Literal["posts", "negative", "neutral", "positive", "net"]


@dataclass(frozen=True)
class Threshold:
    """A rolling window's `measure` goes over a `limit`, or under it."""

    text: str
    measure: Measure
    window: str
    limit: float
    is_over: bool


@dataclass(frozen=True)
class AnyPost:
    label: str | None


@dataclass(frozen=True)
class DigestTime:
    """A local time of every day, or of one weekday, where 0 is Monday."""

    weekday: int | None
    at: time
    zone: ZoneInfo

    def last_period(self, now_s: float) -> tuple[int, int]:
        """The latest day or week that has ended, in Unix seconds. A change of clocks alters its length."""
        today, length = datetime.fromtimestamp(now_s, self.zone).date(), 1 if self.weekday is None else 7
        days = (today - timedelta(back) for back in range(8))
        end = next(day for day in days if self.weekday in (None, day.weekday()) and self._on(day) <= now_s)
        return self._on(end - timedelta(length)), self._on(end)

    def _on(self, day: date) -> int:
        return int(datetime.combine(day, self.at, self.zone).timestamp())


@dataclass(frozen=True)
class Alerts:
    """With no `receivers` of its own, a topic has those of `--notify`."""

    receivers: tuple[str, ...] = field(default=(), repr=False)
    rules: tuple[Threshold | AnyPost, ...] = ()
    digest: DigestTime | None = None


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    to: str | list[str] = []
    when: str | list[str] = []
    digest: str | None = None


def parse_alerts(table: object) -> Alerts:
    try:
        given = msgspec.convert(table, _Table)
    except msgspec.ValidationError:  # Its text may quote a receiver's URL.
        raise MoodwireError("it takes only to, when and digest, each with its text in quotes") from None
    to, when = ([each] if isinstance(each, str) else each for each in (given.to, given.when))
    return Alerts(tuple(to), tuple(map(_rule, when)), parse_schedule(given.digest) if given.digest else None)


def _rule(written: str) -> Threshold | AnyPost:
    text = " ".join(written.lower().replace("−", "-").split())
    if found := re.fullmatch(f"any {_LABEL}posts?(?: at all)?", text):
        return AnyPost(found[1])
    if found := re.fullmatch(rf"(over|under) (\d+(?:,\d\d\d)*) {_LABEL}posts? {_WINDOW}", text):
        measure, limit = cast(Measure, found[3] or "posts"), int(found[2].replace(",", ""))
        return Threshold(text, measure, _WINDOWS[found[4]], limit, found[1] == "over")
    if found := re.fullmatch(rf"net sentiment (over|under) ([+-]?(?:0|0?\.\d+)) {_WINDOW}", text):
        return Threshold(text, "net", _WINDOWS[found[3]], float(found[2]), found[1] == "over")
    raise MoodwireError(
        f'{written[:80]!r} is not a rule: write "any post", "over 50 negative posts an hour" or '
        '"net sentiment under -0.3 in a day"'
    )


def parse_schedule(text: str) -> DigestTime:
    pattern = rf"(?i)(daily|{'|'.join(_WEEKDAYS)})s? (?:at )?([01]?\d|2[0-3]):([0-5]\d) (\S+)"
    if not (found := re.fullmatch(pattern, " ".join(text.split()))):
        raise MoodwireError('write a digest\'s time as in "daily 9:00 UTC" or "monday 17:30 Asia/Almaty"')
    try:
        zone = ZoneInfo(found[4])
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise MoodwireError(f"there is no time zone {found[4]!r}: give one such as Asia/Almaty") from None
    day = found[1].lower()
    return DigestTime(
        None if day == "daily" else _WEEKDAYS.index(day), time(int(found[2]), int(found[3])), zone
    )
