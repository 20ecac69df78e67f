import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moodwire.ingest.files import ReadOptions
from moodwire.ingest.files.records import RecordReader
from moodwire.ingest.items import DROP_REASONS, ITEM_SCHEMA, kept_field
from moodwire.ingest.posts import raw_frame, to_items
from moodwire.ingest.wire import decode, encode

GOOD = b'{"text": "fine"}'
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def items_from_records(records):
    """The general way, which takes no shortcut from a line to a post."""
    return to_items(raw_frame(RecordReader(ReadOptions(), samples=False).read_values(records)))


def test_a_post_keeps_every_field():
    post = {
        "text": "hi",
        "id": 1700000000000000001,
        "created_at": "2024-06-01T23:30:00+05:00",
        "repost": True,
    }
    post |= {"source": "forum", "author": "ann", "url": "https://example.org/1"}
    post |= {"engagement": 7, "fields": {"Region": 'the "north"'}}
    items = decode([json.dumps(post).encode()])
    assert items.select(kept_field("region"), kept_field("north")).row(0) == ('the "north"', None)
    assert decode([encode(items)[0].encode()]).equals(items)
    assert items.row(0) == (
        *("hi", "1700000000000000001", 1717266600000, "forum", "ann", "https://example.org/1"),
        *(True, None, None, False, 7, '{"Region":"the \\"north\\""}', None, None, 0, None),
    )


def test_a_poison_record_is_set_aside_with_its_bytes():
    items = decode([GOOD, b'{"text":', None, GOOD])
    assert items.select("record", "dropped", "raw").rows() == [
        (0, None, None),
        (1, "malformed", b'{"text":'),
        (2, "malformed", b""),
        (3, None, None),
    ]


def test_a_record_holds_lines_or_one_pretty_object():
    items = decode([GOOD + b"\r\n\nbroken\n" + GOOD + b"\n", b'{\n  "text": "pretty"\n}\n', b" \n"])
    assert items.select("record", "text", "raw").rows() == [
        (0, "fine", None),
        (0, None, b"broken"),
        (0, "fine", None),
        (1, "pretty", None),
        (2, None, b""),
    ]


BAD = {
    "not UTF-8": (b'{"text": "\xff"}', "malformed"),
    "raw NUL": (b'{"text": "a\x00"}', "malformed"),
    "deep": (b'{"text": "a", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "malformed"),
    "emoji": (b'{"text": "' + "😡".encode() * 262_144 + b'"}', "too_large"),
    "long id": (b'{"text": "a", "id": "' + b"1" * 5_000 + b'"}', "too_large"),
    "long line": (b" " * 17_000_000 + b"x", "too_large"),
    "huge time": (b'{"text": "a", "created_at": 1e300}', "malformed"),
    "year one": (b'{"text": "a", "created_at": "0001-01-01T00:00:00Z"}', "malformed"),
    "ambiguous date": (b'{"text": "a", "created_at": "03/04/2024"}', "malformed"),
    "time of another type": (b'{"text": "a", "created_at": [1]}', "malformed"),
    "text of another type": (b'{"text": 5}', "malformed"),
    "rounded id": (b'{"text": "a", "id": 1.7e18}', "malformed"),
    "no object": (b"[1, 2, 3]", "malformed"),
    "no text": (b"{}", "malformed"),
    "blank text": (b'{"text": " "}', "empty"),
    "null text": (b'{"text": null}', "empty"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_a_named_drop(case):
    line, reason = BAD[case]
    items = decode([GOOD, line, GOOD])
    assert items["dropped"].to_list() == [None, reason, None]
    assert items["raw"][1] == (None if reason == "empty" else line)


def test_what_scripts_write_though_json_forbids_it_is_read():
    items = decode([b'{"text": "cut \\ud83d", "id": NaN},', b'{"text": "a\\u0000"}', b'{"text": NaN}'])
    assert items.select("text", "id", "dropped").rows() == [
        ("cut ", None, None),
        ("a\0", None, None),
        (None, None, "empty"),
    ]


def test_a_line_of_many_bad_items_is_kept_once():
    line = b'[{"text": "a"}, 1, 2]'
    assert decode([line])["raw"].to_list() == [None, line, b""]


def test_no_records_give_an_empty_frame():
    assert decode([]).drop("record", "raw").schema == ITEM_SCHEMA


def test_delete_notices_travel_and_other_drops_do_not():
    items = items_from_records([{"delete": {"status": {"id_str": "7"}}}, {"limit": {}}, {"text": ""}])
    assert encode(items).to_list() == ['{"id":"7","source":"twitter","deletes":true}']
    assert decode([encode(items)[0].encode()]).drop("record", "raw").equals(items.head(1))


def test_a_deleted_account_travels_as_a_notice_with_no_id():
    account = {"did": "did:plc:a", "time_us": 1, "kind": "account", "account": {"status": "takendown"}}
    items = items_from_records([account])
    assert encode(items).to_list() == ['{"source":"bluesky","author":"did:plc:a","deletes":true}']
    assert decode([encode(items)[0].encode()]).drop("record", "raw").equals(items)


optional_text = st.none() | st.text(max_size=20)
wire_posts = st.fixed_dictionaries(
    {"text": st.text()},
    optional={
        "id": optional_text | st.integers(),
        "created_at": st.integers(0, 4 * 10**12) | st.floats(0, 4e9) | st.datetimes().map(str),
        **dict.fromkeys(["source", "author", "url", "lang"], optional_text),
        "repost": st.none() | st.booleans(),
    },
)
KEYS = "text id id_str created_at data includes tweet delete status user did time_us kind commit record"
KEYS += " uri content account event payload created_utc body title"
KEYS += " snippet type messages deletes columns $type reblog 0"
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=8)
    ),
)
lines = (wire_posts | json_values).map(lambda value: json.dumps(value).encode()) | st.binary(
    min_size=1
).filter(lambda line: b"\n" not in line)


@seeded
@given(st.lists(wire_posts, max_size=8))
def test_encoding_and_decoding_give_the_same_posts(records):
    items = items_from_records(records).filter(pl.col("dropped").is_null())
    packed = "\n".join(encode(items)).encode()
    assert decode([packed] if packed else []).drop("record", "raw").equals(items)


@seeded
@given(st.lists(wire_posts, max_size=8))
def test_the_quick_path_agrees_with_the_general_one(records):
    quick = decode([json.dumps(record).encode() for record in records])
    assert quick.drop("record", "raw").equals(items_from_records(records))


cells = (
    st.none() | st.booleans() | st.integers() | st.sampled_from(["a", "true", "2024-03-14", "18:30", 1.5, []])
)


@seeded
@given(
    st.sets(
        st.sampled_from(
            [
                "Date",
                "time",
                "post_id",
                "user",
                "is_retweet",
                "likes",
                "comments",
                "engagement",
                "retweet",
                'a"b',
            ]
        )
    ),
    st.data(),
)
def test_the_quick_path_agrees_for_records_under_other_names(keys, data):
    record = st.fixed_dictionaries({"Body": st.just("hi") | cells, **dict.fromkeys(sorted(keys), cells)})
    records = data.draw(st.lists(record, min_size=4, max_size=8))
    quick = decode([json.dumps(each).encode() for each in records])
    assert quick.drop("record", "raw").equals(items_from_records(records))


@seeded
@given(st.lists(lines, min_size=1, max_size=6))
def test_any_line_gives_the_same_items_whatever_its_neighbours(values):
    together = decode(values)
    assert together["record"].unique().sort().to_list() == list(range(len(values)))
    assert set(together["dropped"].drop_nulls()) <= set(DROP_REASONS)
    assert together.drop("record").equals(pl.concat([decode([value]).drop("record") for value in values]))
