"""A calendar date, and a time zone, in any usual spelling."""

import re
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

DateOrder = Literal["dmy", "mdy", "ymd"]

# A spreadsheet counts days from its epoch. These are 1982 to 2091.
SPREADSHEET_EPOCH, SPREADSHEET_DAYS = date(1899, 12, 30), range(30_000, 70_000)

# How each month starts in English, Russian, Kazakh, Ukrainian, Turkish, Indonesian and western Europe.
_MONTHS = (
    "jan|янв|қаңтар|січ|ene|gen|oca",
    "feb|фев|ақпан|лют|f[eé]v|şub",
    "mar|мар|наурыз|бер|mär|mrt|maart",
    "apr|апр|сәуір|кві|abr|avr|nis",
    "may|ма[йя]|мамыр|тра|ma[ig]|mei",
    "jun|июн|маусым|чер|juin|giu|haz",
    "jul|июл|шілде|лип|juil|lug|tem",
    "aug|авг|тамыз|сер|ag[ou]|ao[uû]|ağu",
    "sep|сен|қыркүйек|вер|set|eyl",
    "oct|окт|қазан|жов|o[ktu]t|eki",
    "nov|ноя|қараша|лис|kas",
    "dec|дек|желтоқсан|гру|dic|d[eé][czs]|ara",
)
_MONTH = re.compile("|".join(f"({names})" for names in _MONTHS))
# Weekdays, the small words between the parts, and the signs for year, month and day in East Asia.
_FILLER = re.compile(
    r"(?<=\d)(?:st|nd|rd|th|er)\b|[年月日년월일]|^[^\d,]{2,15},(?=\s*\d\d?\.? (?:de )?[^\W\d])"
    r"|(?<![^\W\d])(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|de|a las|às?|um|kl|г|года|в|ж|р)\b"
)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

# Abbreviations with one usual meaning, by their offset in hours.
_ZONES = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "pdt mst",
    -6: "mdt",
    -5: "est cdt cot pet",
    -4: "edt clt vet",
    -3: "brt art clst uyt adt",
    -2: "brst",
    0: "z ut utc gmt wet",
    1: "cet west bst wat mez",
    2: "cest eet sast cat mesz",
    3: "eest msk мск eat trt idt",
    5: "pkt",
    6: "almt",
    7: "wib ict",
    8: "sgt hkt pht myt awst wita",
    9: "jst kst wit",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_ZONE_HOURS = {name: hours for hours, names in _ZONES.items() for name in names.split()}
# India, Israel or Ireland; America or China; the Atlantic or Arabia; the Amazon or Armenia.
AMBIGUOUS_ZONES = {"ist": (5.5, 2, 1), "cst": (-6, 8), "ast": (-4, 3), "amt": (-4, 4)}
_OFFSET = re.compile(r"(?:|z|ut|.{3,}?)\s*([+−-])([01]?[0-9]):?([0-5][0-9])?")
_WINDOWS_NAME = re.compile(r"(.+?) (?:standard |daylight |summer )?time")


@lru_cache(maxsize=16_384)
def readings(written: str, order: DateOrder | None) -> dict[DateOrder | None, date]:
    """The day that lower-case text names in each order that fits; under None if it leaves no choice."""
    if (serial := re.fullmatch(r"\s*([0-9]{5})(?:\.0+)?\s*", written)) and int(serial[1]) in SPREADSHEET_DAYS:
        return {None: SPREADSHEET_EPOCH + timedelta(int(serial[1]))}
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


@lru_cache(maxsize=1024)
def named_zone(written: str, timezone: str) -> float | str | None:
    """The offset in hours, or the IANA zone, that lower-case text names. None if it names no one zone.

    The abbreviations that the user's `timezone` has for itself come first.
    """
    if offset := _OFFSET.fullmatch(written):
        return (int(offset[2]) + int(offset[3] or 0) / 60) * (1 if offset[1] == "+" else -1)
    if written in (abbreviations := _abbreviations(timezone)):
        return abbreviations[written]
    if "/" in written or written.endswith(" time"):
        windows_name = _WINDOWS_NAME.fullmatch(written)
        return _zones_by_name().get(windows_name[1] if windows_name else written)
    return None


@cache
def _abbreviations(timezone: str) -> dict[str, float]:
    own: dict[str, float] = {}
    for month in (1, 7):
        moment = datetime(2024, month, 1, tzinfo=ZoneInfo(timezone))
        name, hours = str(moment.tzname()).lower(), (moment.utcoffset() or timedelta()) / timedelta(hours=1)
        if name.isalpha():
            own[name] = hours
        else:  # The database names this zone by its offset alone, as it does Riyadh.
            own |= {each: hours for each, meanings in AMBIGUOUS_ZONES.items() if hours in meanings}
    return _ZONE_HOURS | own


@cache
def _zones_by_name() -> dict[str, str]:
    """By `asia/almaty`, and by what comes before `Standard Time` on Windows: its own name, or a city."""
    from tzlocal.windows_tz import win_tz

    zones = sorted(available_timezones() - {"localtime", "Factory"})
    names = {name.lower(): zone for zone in zones for name in (zone.rpartition("/")[2], zone)}
    windows = {name.lower().removesuffix(" standard time"): zone for name, zone in win_tz.items()}
    return names | windows | {"coordinated universal": "UTC", "greenwich mean": "UTC"}
