from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.ingest.times import TimeOptions, parse_times


def read(written, **clock):
    times_ms, _, unreadable = parse_times(pl.Series([written], dtype=pl.String), TimeOptions(**clock))
    return "unreadable" if unreadable[0] else times_ms.cast(pl.Datetime("ms")).dt.to_string("%F %T")[0]


SPELLINGS = """
    2024-03-14T18:30:00Z | 2024-03-14T18:30:00.000123Z | 2024-03-14T18:30Z | 2024-03-14T23:30:00+05:00
    2024-03-14 18:30 | 2024-03-14 13:30:00 -0500 | 2024-03-14 23:30:00+05 | 2024-03-14 18:30:00 UTC
    2024/3/14 6:30 PM | 14.03.2024 18:30 | 14.03.24 18:30 | 14/03/2024 18:30 | 3/14/24 6:30:00 p.m.
    Thu Mar 14 18:30:00 +0000 2024 | Thu Mar 14 11:30:00 PDT 2024 | Thu, 14 Mar 2024 18:30:00 GMT
    March 14th, 2024 at 6:30pm | 14-Mar-24 18:30 | 14 марта 2024 г., 21:30 МСК | 2024 ж. 14 наурыз 18:30
    Thu Mar 14 2024 19:30:00 GMT+0100 (Central European Standard Time) | 14.03.2024 21:30:00 UTC+03:00
    1710441000 | 1710441000.0 | 1710441000000 | 1710441000000000 | 1710441000000000000 | 1.710441e9
    20240314183000 | 202403141830 | 20240314T183000Z | 45365.7708333333 | 45365,7708333333
    14-03-2024 18.30 | 14.03.2024 18.30.00 | 14/3/2024 6:30 p. m. | 14/3/2024, 6:30:00 p. m.
    14/03/2024 18h30 | 14. März 2024 um 18:30 Uhr | jueves, 14 de marzo de 2024, 18:30
    2024年3月14日 下午6:30 | 2024. 3. 14. 오후 6:30 | 6:30 PM · Mar 14, 2024 | 18:30 14/03/2024
    14-Mar-2024 06:30PM
    2024-03-14 15:30:00 BRT | 2024-03-15 01:30 WIB | 2024-03-14 20:30:00 Jerusalem Standard Time
    Thu Mar 14 11:30:00 Pacific Daylight Time 2024 | 2024-03-15 00:00 India Standard Time
    2024-03-14 23:30 Asia/Almaty | 2024-03-14T19:30:00+01:00[Europe/Paris] | 2024-03-15 00:00:00 IST +0530
    Thu, 14 Mar 2024 12:30:00 CST | Thu, 14 Mar 2024 21:30:00 +0300 | 2024-03-14 18:30:00.0
"""


@pytest.mark.parametrize(
    "written", [each.strip() for each in SPELLINGS.strip().replace("\n", "|").split("|")]
)
def test_the_usual_spellings_give_one_time(written):
    assert read(written) == "2024-03-14 18:30:00"


@pytest.mark.parametrize(
    "written",
    [
        *(
            "03/04/2024",
            "24-03-04",
            "24-03-04 10:00:00",
            "yesterday",
            "2 weeks ago",
            "March 2024",
            "18:30",
            "2024-02-30",
            "-5",
            "inf",
            "2024",
            "202403",
        ),
        *(
            "2024-03-14 25:00",
            "2024-03-14 18:30 XYZ",
            "2024-03-14 18:30 IST",
            "2024-03-14 18:30 CST",
            "2024-03-14 18:30 Mars Standard Time",
            "1969-12-31",
            "+99999-01-01T00:00:00Z",
            "2024-03-14 18:61",
        ),
    ],
)
def test_what_names_no_one_time_is_unreadable(written):
    assert read(written) == "unreadable"


@pytest.mark.parametrize("written", [None, "", " ", "N/A", "NaT", "null"])
def test_a_blank_is_no_time(written):
    assert read(written) is None


def test_the_order_settles_an_ambiguous_date():
    assert read("03/04/2024", date_order="dmy") == "2024-04-03 00:00:00"
    assert read("03/04/2024", date_order="mdy") == "2024-03-04 00:00:00"
    assert read("24-03-04", date_order="ymd") == "2024-03-04 00:00:00"


def test_a_time_with_no_zone_follows_the_zones_history():
    assert read("2024-01-02 00:30", timezone="Asia/Almaty") == "2024-01-01 18:30:00"
    assert read("2024-06-01 23:30", timezone="Asia/Almaty") == "2024-06-01 18:30:00"
    assert read("2024-06-01T23:30Z", timezone="Asia/Almaty") == "2024-06-01 23:30:00"


@pytest.mark.parametrize(
    ("written", "timezone"),
    [
        ("2024-03-15 00:00 IST", "Asia/Kolkata"),
        ("2024-03-14 20:30 IST", "Asia/Jerusalem"),
        ("2024-03-15 02:30 CST", "Asia/Shanghai"),
        ("2024-03-14 12:30 CST", "America/Chicago"),
        ("2024-03-14 21:30 AST", "Asia/Riyadh"),
        ("2024-03-15 02:30 PST", "Asia/Manila"),
        ("2024-03-14 10:30 PST", "Asia/Almaty"),
    ],
)
def test_the_users_zone_settles_an_abbreviation_with_two_meanings(written, timezone):
    assert read(written, timezone=timezone) == "2024-03-14 18:30:00"
    assert read("2024-03-14 20:30 IST", timezone="Europe/Berlin") == "unreadable"


def test_a_given_format_comes_first_and_follows_the_zone():
    assert (
        read("2024|14|03 2330", time_format="%Y|%d|%m %H%M", timezone="Asia/Almaty") == "2024-03-14 18:30:00"
    )
    assert read("2024-04-03", time_format="%Y-%d-%m") == "2024-03-04 00:00:00"
    assert read("14/03/24 +0100", time_format="%d/%m/%y %z", timezone="Asia/Almaty") == "2024-03-13 23:00:00"
    assert read("1710441000", time_format="%Y-%d-%m") == "2024-03-14 18:30:00"


@pytest.mark.parametrize("first", range(0, 40, 7))
def test_a_time_is_read_the_same_whichever_comes_first(first):
    spellings = [each.strip() for each in SPELLINGS.strip().replace("\n", "|").split("|")]
    times = parse_times(pl.Series(spellings[first:] + spellings[:first]), TimeOptions("Asia/Almaty"))
    assert set(times.written_ms // 1000) == {1_710_441_000}
    assert set(times.unix_ms // 1000) == {1_710_441_000, 1_710_441_000 - 5 * 3600}


def test_an_hour_that_the_clocks_skipped_or_repeated_is_kept():
    assert read("2024-03-31 02:30", timezone="Europe/Berlin") == "2024-03-31 01:30:00"
    assert read("2024-10-27 02:30", timezone="Europe/Berlin") == "2024-10-27 00:30:00"


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.integers(10**8, 4 * 10**9))
def test_every_layout_gives_back_the_time_written(time_s):
    layouts = [
        "%FT%TZ",
        "%F %T",
        "%a %b %d %T %z %Y",
        "%A, %B %d, %Y %I:%M:%S %p",
        "%d.%m.%Y %T",
        "%Y%m%d%H%M%S",
    ]
    written = [datetime.fromtimestamp(time_s, UTC).strftime(layout) for layout in layouts]
    assert parse_times(pl.Series(written), TimeOptions())[0].to_list() == [time_s * 1000] * len(layouts)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text("0123456789:-/.+ TZe", max_size=26) | st.text(max_size=9), max_size=20))
def test_any_text_is_a_time_in_range_or_none(written):
    times_ms, _, unreadable = parse_times(pl.Series(written, dtype=pl.String), TimeOptions("Asia/Almaty"))
    assert times_ms.drop_nulls().is_between(0, 253_402_300_799_999).all()
    assert times_ms.filter(unreadable).is_null().all()
