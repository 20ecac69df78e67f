"""Tables and JSON of no known tool: judged by their content, with no guess that changes them."""

import csv
import io
import json

import polars as pl
import pytest

from moodwire.ingest.files import ReadOptions, frame_items
from moodwire.ingest.items import ITEM_SCHEMA, SourceError, kept_field
from support.reading import posts, read_items, read_until_error, texts, utc_times

SAID = ["The parcel came early and whole", "Nobody answers the phone at all"]
OTHER = ["We have opened a new shop", "Our prices go up in May"]
WHEN = ["2024-03-14 18:30:00", "2024-03-15 18:30:00"]
LATER = ["2024-04-20 09:00:00", "2024-04-21 09:00:00"]


def as_csv(columns):
    table = io.StringIO()
    csv.writer(table).writerows([columns, *zip(*columns.values(), strict=True)])
    return table.getvalue()


def as_records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture(params=["csv", "lines", "array", "wrapped"])
def table(request, saved):
    """Saves columns in each form. Lines are repeated, so that the quick way to read them is taken too."""
    forms = {
        "csv": as_csv,
        "lines": lambda columns: "".join(json.dumps(each) + "\n" for each in as_records(columns) * 3),
        "array": as_records,
        "wrapped": lambda columns: {"status": "ok", "results": as_records(columns)},
    }
    return lambda columns: saved(forms[request.param](columns))


def distinct(path, **options):
    return posts(read_items(path, **options)).drop("id", "file_row").unique(maintain_order=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"Comments": [3, 12], "Verbatim": SAID, "When": WHEN},
        {"Comments": ["", ""], "Verbatim": SAID, "at": [1710441000, 1710527400], "phone": [1710000001] * 2},
        {"content": ["", ""], "message": SAID, "seen": WHEN, "scraped_at": LATER},
        {"body": SAID, "content": SAID, "time": ["2 weeks ago"] * 2, "exact": WHEN},
        {"text": SAID, "day": [each[:10] for each in WHEN], "moment": WHEN, "user_created": LATER},
        {
            "text": SAID,
            "date": ["14.03.2024", "15.03.2024"],
            "time": ["21:30", "15.30"],
            "tz": ["+03", "-0300"],
        },
        {"text": SAID, "date": ["2024-03-14 23:30", WHEN[1] + "Z"], "timezone": ["Asia/Almaty"] * 2},
        {"text": SAID, "date": [45365, 45366.0], "time": ["18:30", "6:30 PM"]},
        {"text": SAID, "date": [each[:10] for each in WHEN], "Hrs": ["18:30"] * 2, "length": ["0:45"] * 2},
        {"text": SAID, "Date": [45365.7708333333, 45366.7708333333], "seen": LATER},
        {"text": SAID, "date": WHEN, "timezone": ["Eastern Time (US & Canada)", "Quito"]},
    ],
    ids=range(11),
)
def test_the_text_and_the_time_are_found_by_content(columns, table):
    items = distinct(table(columns))
    assert (texts(items), utc_times(items)) == (SAID, WHEN)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"content": OTHER, "comment": SAID},
            "the text could be 'content' or 'comment': name one with --text-field",
        ),
        ({"Likes": OTHER, "Dislikes": SAID}, "the text could be 'Likes' or 'Dislikes'"),
        ({"text": SAID, "opened": WHEN, "closed": LATER}, "the time could be 'opened' or 'closed'"),
        ({"topic": ["a", "b"], "comments": [3, 12]}, "the field 'comments' holds numbers"),
        ({"text": ["", " "], "date": WHEN}, "there is no post in it"),
        (
            {"text": SAID, "date": ["2024-03-14 18:30 IST"] * 2},
            "IST stands for more than one zone; say which",
        ),
        ({"text": [*SAID, "a"], "date": ["24/03/14", "24/03/15", "24/03/16"]}, "may have the year first"),
        ({"text": SAID, "date": ["day 74 of 2024"] * 2}, "give its --time-format"),
    ],
    ids=range(8),
)
def test_where_the_file_does_not_say_the_error_names_the_choice(columns, message, table):
    items, error = read_until_error(table(columns))
    assert texts(items) == []
    assert message in error


def test_each_advice_works_when_followed(table):
    path = table({"content": OTHER, "comment": SAID, "date": ["day 74 of 2024"] * 2, "by": ["ann", "bo"]})
    items = distinct(path, text_field="comment", time_format="day %j of %Y", author_field="by")
    assert items.select("text", "author").rows() == [(SAID[0], "ann"), (SAID[1], "bo")]
    assert utc_times(items) == ["2024-03-14 00:00:00"] * 2
    with pytest.raises(SourceError, match="--time-format"):
        ReadOptions(time_format="dd/mm/yyyy")


def test_a_table_with_no_header_keeps_its_first_row(saved):
    items = read_items(saved("".join(f"{n},{WHEN[n]},{SAID[n]}\n" for n in range(2)), "posts.csv"))
    assert (texts(items), utc_times(items), items["file_row"].to_list()) == (SAID, WHEN, [1, 2])
    assert texts(read_items(saved(as_csv({"": [0, 1], "Verbatim": SAID})))) == SAID


@pytest.mark.parametrize(
    ("marks", "reposts", "engagement"),
    [
        ({"retweet": [1, 0]}, [False, False], [1, 0]),
        ({"retweet": [True, False]}, [True, False], [None, None]),
        ({"repost": [1, 25], "id_of": [1, 2]}, [False, False], [None, None]),
        (
            {"is_retweet": [1, 0], "likes": ["1,200", "1.5K"], "reply_count": [3, -1]},
            [True, False],
            [1203, 1500],
        ),
        ({"engagement": [7, None], "likes": [1, 2]}, [False, False], [7, 2]),
    ],
    ids=range(5),
)
def test_a_count_is_engagement_and_never_a_repost(marks, reposts, engagement, table):
    items = distinct(table({"text": SAID, **marks}))
    assert (items["repost"].to_list(), items["engagement"].to_list()) == (reposts, engagement)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("price<quality and service>speed &amp; more", "price<quality and service>speed & more"),
        ("a<b and c>d  so<p then>", "a<b and c>d  so<p then>"),
        ('slow<br />and <a href="x">dear</a>, <so to speak>', "slow\nand dear, <so to speak>"),
        ("caf<U+00E9> <ed><a0><bd><ed><b8><a1> <U+D83D><U+DE21> <de><ad>", "café 😡 😡 \u07ad"),
        ("b'caf\\xc3\\xa9\\nbad'", "café\nbad"),
        ("b'day was 'great", "b'day was 'great"),
        ("NA", "NA"),
    ],
    ids=range(7),
)
def test_a_cell_loses_only_what_the_saving_program_added(cell, text, saved):
    assert texts(read_items(saved(as_csv({"id": [1], "text": [cell]})))) == [text]


def test_kept_fields_come_from_any_column_and_each_post_says_where_it_was(table):
    path = table({"text": SAID, "Sales Region": ['the "north"', None], "stars": [5, 1], "other": ["a", "b"]})
    items = read_items(path, keep_fields=("sales region", "stars")).head(2)
    assert items["fields"].to_list() == ['{"sales region":"the \\"north\\"","stars":"5"}', '{"stars":"1"}']
    assert items.select(kept_field("Sales region")).to_series().to_list() == ['the "north"', None]
    first_row = 2 if path.read_text().startswith("text") else 1
    assert items.select("file", "file_row").rows() == [(str(path), first_row), (str(path), first_row + 1)]


def test_fields_are_kept_from_a_platforms_records_and_from_what_is_around_them(saved, log):
    comment = {"id": "c", "created_utc": 1, "body": "hi", "subreddit": "news"}
    chat = {
        "id": 1,
        "type": "a",
        "name": "News",
        "messages": [{"id": 1, "type": "message", "text": "hi", "n": 2}],
    }
    path = saved(f"{json.dumps(comment)}\n" * 3 + json.dumps(chat))
    kept = read_items(path, keep_fields=("subreddit", "name", "n", "absent"))["fields"]
    assert list(map(json.loads, kept)) == [{"subreddit": "news"}] * 3 + [{"name": "News", "n": "2"}]
    assert "no post has the field 'absent'" in log.text


def test_comments_under_a_post_are_read_and_other_nested_texts_are_not(saved):
    post = {"text": "post", "hashtags": [{"text": "tag"}], "quoted": {"text": "theirs", "date": WHEN[0]}}
    post |= {"comments": {"data": [{"message": "comment", "replies": [{"text": "reply"}]}]}}
    lines = [{"text": "alone", "comments": 0}] * 3 + [{"text": "b", "comments": ["so good"]}, post]
    found = texts(read_items(saved("\n".join(map(json.dumps, lines)))))
    assert found == ["alone"] * 3 + ["b", "so good", "post", "comment", "reply"]


def test_a_message_is_a_post_beside_its_replies(saved):
    post = {"message": "post", "post": 7, "date": WHEN[0], "children": [{"message": "reply"}]}
    assert texts(read_items(saved(post))) == ["post", "reply"]


def test_the_log_says_how_to_get_comments_that_cannot_be_read(saved, log):
    path = saved({"text": "post", "comments": [{"msg": "hi"}]})
    assert texts(read_items(path)) == ["post"]
    assert (
        "under 'comments' are not read (no text among the fields: msg; name it with --text-field" in log.text
    )
    assert texts(read_items(path, text_field="msg")) == ["hi"]


def test_the_words_about_a_place_are_not_one_of_its_reviews(saved):
    places = [{"description": OTHER[n], "reviews": [{"text": SAID[n]}]} for n in range(2)]
    assert texts(read_items(saved(places))) == SAID


def test_under_an_unusual_key_only_dated_texts_are_posts(saved):
    page = {"menu": [{"text": "Log in"}], "haul": [{"text": "hi", "date": WHEN[0]}]}
    assert texts(read_items(saved(page))) == ["hi"]
    assert "--text-field" in read_until_error(saved({"menu": [{"text": "Log in"}]}))[1]


def test_comments_spread_over_a_tables_columns_are_pointed_out(saved, log):
    read_items(saved("caption,latestComments/0/text\nhi,nice\n"))
    assert "export JSON to have them read" in log.text


@pytest.mark.parametrize(
    "content", ["", "date,text\n", "[]", "<rss><channel/></rss>", '{"error": {"code": 403}}']
)
def test_a_file_with_no_post_is_an_error_unless_it_is_among_others(content, saved, log):
    path = saved(content, "in/a.csv")
    assert read_until_error(path)[1] == f"{path}: there is no post in it"
    saved("hi", "in/b.txt")
    assert texts(read_items(path.parent)) == ["hi"]
    assert "passed over" in log.text


def test_topics_and_earlier_results_in_a_folder_are_not_posts(saved, tmp_path):
    topics = '[topics]\nzorvex = "zorvex OR зорвекс"\n'
    for name in ("topics.toml", "topics.txt"):
        saved(topics, name)
    for name in ("scored_posts.csv", "timeseries_by_language.csv", "summary.json", "report.html"):
        saved("text\nscored\n", f"out/{name}")
    saved("hi", "posts.txt")
    assert texts(read_items(tmp_path)) == ["hi"]
    assert "--topics" in read_until_error(tmp_path / "topics.toml")[1]


def test_a_data_frame_is_read_as_a_table_is():
    frame = pl.DataFrame(
        {"Verbatim": SAID, "seen": WHEN, "user": [{"name": "ann"}, {"name": "bo"}], "l": [[1], [2]]}
    )
    items = pl.concat(frame_items(frame.with_columns(pl.col("seen").str.to_datetime()), ReadOptions()))
    assert items.schema == ITEM_SCHEMA
    assert items.select("text", "author", "file", "file_row").rows() == [
        (SAID[0], "ann", None, 0),
        (SAID[1], "bo", None, 1),
    ]
    assert utc_times(items) == WHEN
