import json

import pytest

from moodwire.ingest import platforms, wire
from support.reading import texts, utc_times


def items_from_records(records):
    return wire.decode([json.dumps(record).encode() for record in records]).drop("record", "raw")


WHEN = "2024-03-14T18:30:00.000Z"
TWEET = {"id": 1.7e18, "id_str": "1700000000000000001", "created_at": "Thu Mar 14 18:30:00 +0000 2024"}
TWEET |= {"text": "cut…", "user": {"screen_name": "ann"}, "source": "<a>Web</a>"}
STATUS = {"id": "9", "uri": "https://m.example/s/9", "created_at": WHEN, "account": {"acct": "ann"}}
STATUS |= {"content": '<p>a &amp; <a href="x">#<span>tag</span></a></p><p>b<br/>c</p>', "reblog": None}
COMMIT = {"collection": "app.bsky.feed.post", "rkey": "k", "operation": "create"}
COMMIT |= {"record": {"text": "hello", "createdAt": "2001-01-01T00:00:00Z"}}
AT_URI = "at://did:plc:a/app.bsky.feed.post/k"


def jetstream_v1(commit):
    return {"did": "did:plc:a", "time_us": 1710441000000000, "kind": "commit", "commit": commit}


def jetstream_v2(commit):
    return {
        "$type": "message",
        "payload": {"$type": "x#commit", "seq": 1, "did": "did:plc:a", "time": WHEN, **commit},
    }


def comment(comment_id, **snippet):
    return {"id": comment_id, "snippet": {"publishedAt": WHEN, **snippet}}


POSTS = {
    "extended tweet": (
        {**TWEET, "extended_tweet": {"full_text": "a &amp; b"}, "quoted_status": {**TWEET, "text": "theirs"}},
        ("a & b", "twitter", "1700000000000000001", False),
    ),
    "cut retweet": (
        {**TWEET, "retweeted_status": {**TWEET, "id_str": "5", "extended_tweet": {"full_text": "whole"}}},
        ("whole", "twitter", "1700000000000000001", True),
    ),
    "edited archived tweet": (
        {"tweet": {**TWEET, "full_text": "again", "edit_info": {"edit": {"initialTweetId": "4"}}}},
        ("again", "twitter", "4", False),
    ),
    "flattened retweet": (
        {"id": "2", "text": "RT…", "created_at": WHEN}
        | {"referenced_tweets": [{"type": "retweeted", "id": "1", "text": "whole"}]},
        ("whole", "twitter", "2", True),
    ),
    "long edited tweet": (
        {"id": "2", "text": "cut…", "created_at": WHEN, "note_tweet": {"text": "long"}}
        | {"edit_history_tweet_ids": ["1", "2"]},
        ("long", "twitter", "1", False),
    ),
    "jetstream v1": (jetstream_v1(COMMIT), ("hello", "bluesky", AT_URI, False)),
    "jetstream v2": (jetstream_v2(COMMIT), ("hello", "bluesky", AT_URI, False)),
    "bluesky api": (
        {
            "feed": [
                {
                    "post": {
                        "uri": AT_URI,
                        "record": {"text": "hi"},
                        "author": {"handle": "a"},
                        "indexedAt": WHEN,
                    }
                }
            ]
        },
        ("hi", "bluesky", AT_URI, False),
    ),
    "status": ({**STATUS, "spoiler_text": "cw"}, ("cw\na & #tag\nb\nc", "mastodon", STATUS["uri"], False)),
    "boost in a frame": (
        {"event": "update", "payload": json.dumps({**STATUS, "uri": "u", "content": "", "reblog": STATUS})},
        ("a & #tag\nb\nc", "mastodon", "u", True),
    ),
    "reddit comment": (
        {"id": "c", "created_utc": "1710441000", "body": "&gt; no", "author": "[deleted]"},
        ("> no", "reddit", "t1_c", False),
    ),
    "reddit listing": (
        {
            "data": {
                "children": [
                    {"data": {"id": "c", "created_utc": 1710441000.0, "title": "T", "selftext": "[removed]"}}
                ]
            }
        },
        ("T", "reddit", "t3_c", False),
    ),
    "youtube page": (
        {"items": [comment("y", textDisplay="it&#39;s <b>ok</b>")]},
        ("it's ok", "youtube", "y", False),
    ),
    "telegram": (
        {"id": 7, "type": "public_channel"}
        | {
            "messages": [
                {"id": 1, "type": "message", "date": "2024-03-14T23:30:00", "date_unixtime": "1710441000"}
                | {"text": ["это ", {"type": "bold", "text": "не"}, " работает"], "forwarded_from": None}
            ]
        },
        ("это не работает", "telegram", "7/1", True),
    ),
    "usual names": (
        {"ID": 3.0, "Body": "hi", "Date": "14.03.2024", "Time": "18:30"},
        ("hi", None, "3", False),
    ),
    "wrapper": ({"message": "OK", "data": [{"text": "hi", "ts": 1710441000}]}, ("hi", None, None, False)),
    "pandas columns": ({"text": {"0": "hi"}, "date": {"0": 1710441000000}}, ("hi", None, None, False)),
    "pandas split": ({"columns": ["text", "date"], "data": [["hi", WHEN]]}, ("hi", None, None, False)),
    "classic retweet": ({"text": "RT @ann: hi", "created_at": WHEN}, ("RT @ann: hi", None, None, True)),
    "half an emoji": ({"text": "hi\ud83d", "created_at": WHEN}, ("hi", None, None, False)),
}


@pytest.mark.parametrize("case", POSTS)
def test_a_record_gives_its_whole_text_its_identity_and_its_time(case):
    record, expected = POSTS[case]
    items = items_from_records([record])
    assert items.select("text", "source", "id", "repost").rows() == [expected]
    assert utc_times(items) == ["2024-03-14 18:30:00"]


@pytest.mark.parametrize("case", ["jetstream v1", "jetstream v2", "status", "boost in a frame"])
def test_a_live_source_reads_its_records_as_a_file_of_them_is_read(case):
    records = [POSTS[case][0], {"limit": {"track": 5}}]
    assert platforms.items_from_records(records).equals(items_from_records(records))


def test_context_tweets_are_not_posts_but_complete_a_retweet():
    data = [
        {"id": str(n), "text": f"reply {n}", "referenced_tweets": [{"type": "replied_to", "id": "9"}]}
        for n in (1, 2, 3)
    ]
    data.append(
        {
            "id": "4",
            "text": "RT @a: par…",
            "author_id": "8",
            "referenced_tweets": [{"type": "retweeted", "id": "9"}],
        }
    )
    includes = {"tweets": [{"id": "9", "text": "parent"}], "users": [{"id": "8", "username": "bob"}]}
    items = items_from_records([{"data": data, "includes": includes}])
    assert items["text"].to_list() == ["reply 1", "reply 2", "reply 3", "parent"]
    assert items["url"][3] == "https://x.com/bob/status/4"


def test_a_thread_gives_its_replies():
    thread = {"id": "t", "snippet": {"videoId": "v", "topLevelComment": comment("t", textOriginal="top")}}
    thread["replies"] = {"comments": [comment("t.r", textOriginal="reply")]}
    assert texts(items_from_records([thread])) == ["top", "reply"]


DELETE = {"collection": "app.bsky.feed.post", "rkey": "k", "operation": "delete"}


@pytest.mark.parametrize(
    ("post", "notice"),
    [
        (jetstream_v1(COMMIT), jetstream_v1(DELETE)),
        (jetstream_v1(COMMIT), jetstream_v2(DELETE)),
        (TWEET, {"delete": {"status": {"id": 1700000000000000001}}}),
    ],
)
def test_a_delete_names_the_post_that_it_withdraws(post, notice):
    items = items_from_records([post, notice])
    assert items.select("dropped", "deletes").rows() == [(None, False), ("not_a_post", True)]
    assert items.n_unique(["source", "id"]) == 1


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"limit": {"track": 5}}, "not_a_post"),
        ({"meta": {"result_count": 0}}, "not_a_post"),
        ({"errors": [{"message": "Rate limit"}]}, "not_a_post"),
        (jetstream_v1({**COMMIT, "operation": "update"}), "not_a_post"),
        (jetstream_v1({**COMMIT, "collection": "app.bsky.feed.like"}), "not_a_post"),
        ({"$type": "message", "payload": {"$type": "x#info", "name": "OutdatedCursor"}}, "not_a_post"),
        ({"stream": ["user"], "event": "filters_changed"}, "not_a_post"),
        ({"id": "c", "created_utc": 1, "body": "[deleted]"}, "empty"),
        ({"event": "update", "payload": "{"}, "malformed"),
        (jetstream_v1({**COMMIT, "record": 5}), "malformed"),
        ({"\ud83d": 1}, "malformed"),
        (None, "malformed"),
    ],
)
def test_what_is_no_post_is_one_named_drop(record, reason):
    assert items_from_records([record]).select("dropped", "deletes").rows() == [(reason, False)]
