"""A calendar date in any usual spelling, in English, Russian or Kazakh."""

import re
from datetime import date
from functools import lru_cache

from .times import DateOrder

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
