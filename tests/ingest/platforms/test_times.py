from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.ingest.platforms.times import Clock, parse_times


def read(written, **clock):
    times_ms, unreadable = parse_times(pl.Series([written], dtype=pl.String), Clock(**clock))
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
    assert parse_times(pl.Series(written), Clock())[0].to_list() == [time_s * 1000] * len(layouts)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text("0123456789:-/.+ TZe", max_size=26) | st.text(max_size=9), max_size=20))
def test_any_text_is_a_time_in_range_or_none(written):
    times_ms, unreadable = parse_times(pl.Series(written, dtype=pl.String), Clock("Asia/Almaty"))
    assert times_ms.drop_nulls().is_between(0, 253_402_300_799_999).all()
    assert times_ms.filter(unreadable).is_null().all()
