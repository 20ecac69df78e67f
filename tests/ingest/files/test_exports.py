"""The exports of known tools. The files in exports/ are made up, in the shapes of real ones."""

import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

from moodwire.ingest.files.exports import known_exports
from moodwire.ingest.items import SOURCE_NAME
from support.reading import posts, read_items, read_until_error, texts, utc_times

FILES = Path(__file__).parent / "exports"
TEXTS = [
    "The Zorvex app is wonderful, I love it",
    "Zorvex lost my parcel again, awful service",
    "The Zorvex shop opens at nine",
    "Worst Zorvex update ever, it keeps crashing",
]
TIMES = [f"2024-03-{day} 18:30:00" for day in (14, 15, 16, 17)]
AUTHORS = ["ana_example", "bo_example", "cy_example", "di_example"]
USUAL = {"text": TEXTS, "time": TIMES, "author": AUTHORS, "repost": [False] * 4, "dropped": []}
NOBODY = [None] * 4

# Each file's source, the tool that the log names, and how its answer differs from the usual one.
ANSWERS = {
    "apify_instagram.json": (
        "instagram",
        "Apify",
        {"text": [TEXTS[0], "New Zorvex shop", *TEXTS[1:]], "time": [TIMES[0], *TIMES]}
        | {"author": [AUTHORS[0], "zorvex", *AUTHORS[1:]], "repost": [False] * 5},
    ),
    "apify_tiktok_overlap": ("tiktok", "Apify", {}),
    "brandwatch_overlap": ("brandwatch", "Brandwatch", {"author": NOBODY}),
    "crowdtangle.csv": ("facebook", "CrowdTangle", {}),
    "disqus.xml": ("disqus", "Disqus", {}),
    "google_play.csv": ("google-play", "google-play-scraper", {}),
    "instagram_download.zip": ("instagram", "Instagram", {"author": NOBODY}),
    "meltwater.csv": ("example.org", "Meltwater", {}),
    "meltwater_counts.xlsx": ("example.org", "Meltwater", {}),
    "messenger.json": (
        "messenger",
        "Messenger",
        {
            "text": [
                *("Ужасный сервис, больше не приду", "Péssimo atendimento, não volto"),
                *("new menu 😡😡", "I don’t like it"),
            ],
            "dropped": ["empty"],
        },
    ),
    "ordinary_table.csv": (
        None,
        "--author-field 'name'",
        {
            "text": [
                TEXTS[0],
                "Zorvex lost my parcel again, price<quality and service>speed & awful",
                *TEXTS[2:],
            ]
        },
    ),
    "rtweet_windows.csv": (
        "twitter",
        "rtweet",
        {"text": [TEXTS[0] + "😍", TEXTS[1] + "😡", TEXTS[2] + "…", TEXTS[3]]},
    ),
    "slack.zip": ("slack", "Slack", {"author": AUTHORS[:1] * 4, "dropped": ["not_a_post"]}),
    "snscrape.jsonl": ("twitter", "snscrape", {}),
    "spanish_ampm.csv": (None, "--time-field 'date'", {"author": NOBODY}),
    "telegram_messages.html": ("telegram", "Telegram", {}),
    "telegram_rich_message.json": (
        "telegram",
        "Telegram",
        {"text": ["awful outage"], "time": ["2026-11-30 00:53:20"], "author": ["c"], "repost": [False]},
    ),
    "telethon.json": (
        "telegram",
        "Telethon",
        {"author": ["7"] * 4, "repost": [False, False, False, True], "dropped": ["not_a_post"]},
    ),
    "tiktok_comments_full.json": (None, "tiktok", {}),
    "twint.csv": ("twitter", "twint", {}),
    "twint_ist.csv": ("twitter", "twint", {}),
    "weibo.csv": ("weibo", "weibo", {"time": [f"{time[:10]} 00:00:00" for time in TIMES], "author": NOBODY}),
    "whatsapp_android.txt": (
        "whatsapp",
        "WhatsApp",
        {"text": [TEXTS[0], TEXTS[1] + "\nand nobody answers the phone", *TEXTS[2:]]}
        | {"dropped": ["not_a_post"] * 3},
    ),
    "whatsapp_ios.txt": ("whatsapp", "WhatsApp", {"dropped": ["not_a_post"]}),
    "wordpress_wxr.xml": ("wordpress", "WordPress", {}),
    "x_post_names.json": (
        "twitter",
        "X",
        {
            "text": [
                "I was so happy to get my new Acme phone, it looked great and then it died. "
                "Awful, terrible support, worst purchase ever, I hate it. Never again.",
                "Acme is broken",
                "Thinking about the awful Acme outage",
            ],
            "time": ["2026-12-01 10:00:00"] * 3,
            "author": [None] * 3,
            "repost": [False, False, True],
        },
    ),
    "zeeschuimer_instagram.ndjson": ("instagram", "Zeeschuimer", {}),
    "zeeschuimer_tiktok.ndjson": ("tiktok", "Zeeschuimer", {}),
    "zeeschuimer_x.ndjson": ("twitter", "Zeeschuimer", {}),
    "zeeschuimer_x_retweets.ndjson": (
        "twitter",
        "Zeeschuimer",
        {"text": [TEXTS[1]] * 3, "time": TIMES[1:], "author": AUTHORS[1:], "repost": [True] * 3},
    ),
}


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.iterdir()))
def test_each_export_gives_its_posts_and_the_log_names_it(name, log):
    source, logged, differences = ANSWERS[name]
    items = read_items(FILES / name, encoding="cp1252" if name.startswith("rtweet") else None)
    found = posts(items).unique(["source", "id"], keep="last", maintain_order=True)
    found = found.sort("created_at_ms", "author", maintain_order=True)
    assert {
        "text": texts(found),
        "time": utc_times(found),
        "author": found["author"].to_list(),
        "repost": found["repost"].to_list(),
        "dropped": items["dropped"].drop_nulls().to_list(),
    } == USUAL | differences
    assert set(found.select(SOURCE_NAME).to_series()) == {source}
    assert logged in log.text


ISO, UNIX, ID = "2024-03-14T18:30:00Z", 1710441000, "1768343838520246273"
INSTAGRAM = {"pk": ID, "caption": {"text": "hi"}, "taken_at": UNIX, "user": {"username": "ann"}}

# One record of each entry in exports.toml that has no file. It says "hi", by ann, with an engagement of 3.
RECORDS = {
    "Brandwatch": {"Query Id": 1, "Resource Id": ID, "Date": "2024-03-14 18:30:00.0", "Full Text": ""}
    | {"Snippet": "hi", "Author": "ann", "X Likes": 1, "X Reposts": 2},
    "Meltwater": {"Date": "14-Mar-2024 06:30PM", "Time": "6:30 PM", "Headline": "no", "Hit Sentence": "hi"}
    | {"Influencer": "ann", "Engagement": 3, "Likes": 1},
    "Talkwalker": {"url": "u", "indexed": "15/03/24 01:00:00", "published": "2024-03-14 18:30:00"}
    | {"title": "no", "content": "hi", "extra_author_attributes": {"name": "ann"}, "engagement": 3},
    "CrowdTangle (Instagram)": {"Account": "A", "User Name": "ann", "Post Created": "2024-03-14 14:30:00 EDT"}
    | {"Description": "hi", "Likes": 2, "Comments": 1},
    "4CAT": {"id": ID, "thread_id": ID, "body": "hi", "author": "ann", "timestamp": "2024-03-14 19:30:00"}
    | {"unix_timestamp": UNIX, "like_count": 3},
    "Threads' website": INSTAGRAM | {"like_count": 1, "text_post_app_info": {"direct_reply_count": 2}},
    "Instagram's older website, or Instaloader": {"shortcode": "c", "id": ID, "taken_at_timestamp": UNIX}
    | {"edge_media_to_caption": {"edges": [{"node": {"text": "hi"}}]}, "owner": {"username": "ann"}}
    | {"edge_media_preview_like": {"count": 3}},
    "Douyin's website": {"aweme_id": ID, "desc": "hi", "create_time": UNIX, "author": {"nickname": "ann"}}
    | {"statistics": {"digg_count": 3}},
    "Apify (TikTok videos)": {"id": ID, "text": "hi", "createTimeISO": ISO, "authorMeta": {"name": "ann"}}
    | {"diggCount": 3, "playCount": 90},
    "Apify (X)": {"id": ID, "twitterUrl": "u", "text": "h…", "fullText": "hi", "author": {"userName": "ann"}}
    | {"createdAt": "Thu Mar 14 18:30:00 +0000 2024", "likeCount": 3, "isRetweet": False},
    "Apify (Facebook comments)": {"facebookUrl": "u", "postTitle": "no", "profileName": "ann", "text": "hi"}
    | {"date": ISO, "likesCount": "3"},
    "Apify (Facebook posts)": {"facebookUrl": "u", "postId": ID, "text": "hi", "time": ISO}
    | {"user": {"name": "ann"}, "likes": 1, "comments": 2},
    "Apify (Google Maps reviews)": {"reviewId": "r", "text": "hi", "publishAt": "a year ago", "name": "ann"}
    | {"publishedAtDate": ISO, "responseFromOwnerText": "no", "likesCount": 3},
    "twarc-csv": {"id": ID, "text": "hi", "created_at": ISO, "referenced_tweets.retweeted.id": None}
    | {"author.username": "ann", "public_metrics.like_count": 3, "author.public_metrics.like_count": 90},
    "twitteR": {"text": "hi", "created": "2024-03-14 18:30:00", "id": ID, "statusSource": "<a>Web</a>"}
    | {"screenName": "ann", "isRetweet": False, "retweetCount": 3},
    "Google Play Console": {"Review Submit Millis Since Epoch": UNIX * 1000, "Review Title": ""}
    | {"Review Text": "hi", "Developer Reply Text": "no"},
    "the App Store's feed of reviews": {"im:rating": {"label": "1"}, "content": {"label": "hi"}}
    | {"updated": {"label": "2024-03-14T11:30:00-07:00"}, "author": {"name": {"label": "ann"}}},
    "Reddit submissions (PRAW, Pushshift)": {"title": "hi", "selftext": "", "created": UNIX, "author": "ann"}
    | {"score": 1, "num_comments": 2},
    "YouTube Data Tools": {"id": "Ugx", "text": "hi", "publishedAt": "2024-03-14 18:30:00", "isReplyTo": ""}
    | {"authorName": "ann", "likeCount": 3},
    "DiscordChatExporter": {"id": ID, "type": "Default", "timestamp": ISO, "timestampEdited": None}
    | {"isPinned": False, "content": "hi", "author": {"name": "ann"}},
    "weibo-search": {
        "id": ID,
        "微博正文": "hi",
        "用户昵称": "ann",
        "发布时间": "2024-03-14 18:30",
        "点赞数": 3,
    },
    "WordPress's API": {"author_name": "ann", "date": "2024-03-14T19:30:00", "date_gmt": ISO[:-1]}
    | {"content": {"rendered": "<p>hi</p>"}, "link": "u"},
    "a Facebook download": {"timestamp": UNIX, "data": [{"comment": {"comment": "hi", "author": "ann"}}]},
}
NO_AUTHOR = {"Google Play Console"}
NO_COUNTS = NO_AUTHOR | {"DiscordChatExporter", "WordPress's API", "a Facebook download"}
NO_COUNTS |= {"the App Store's feed of reviews"}


def flattened(value, path=""):
    """As Apify and pandas turn JSON into a table."""
    if not isinstance(value, dict | list):
        return {path: value}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, each in inner for k, v in flattened(each, f"{path}/{key}".lstrip("/")).items()}


def as_table(record):
    table = io.StringIO()
    csv.writer(table).writerows(zip(*flattened(record).items(), strict=True))
    return table.getvalue()


@pytest.mark.parametrize(
    ("tool", "form"),
    [(tool, json.dumps) for tool in RECORDS]
    + [(tool, as_table) for tool in RECORDS if "website" not in tool],
)
def test_a_known_tools_record_is_read_as_json_and_as_a_table(tool, form, saved, log):
    items = read_items(saved(form(RECORDS[tool]), "posts.json" if form is json.dumps else "posts.csv"))
    assert (texts(items), utc_times(items)) == (["hi"], TIMES[:1])
    assert items.select("author", "engagement", "repost").row(0) == (
        None if tool in NO_AUTHOR else "ann",
        None if tool in NO_COUNTS else 3,
        False,
    )
    assert f"from {tool}" in log.text


def test_every_entry_of_the_table_is_tested(log, saved):
    for name in ANSWERS:
        read_until_error(FILES / name, encoding="cp1252" if name.startswith("rtweet") else None)
    video = {
        "extractor": "youtube",
        "webpage_url": "u",
        "description": "The words under the video are no post",
    }
    assert texts(read_items(saved(video | {"comments": [{"text": "hi", "timestamp": UNIX}]}))) == ["hi"]
    untested = [each.name for each in known_exports() if f"from {each.name}" not in log.text]
    assert set(untested) <= RECORDS.keys()


def test_twarcs_escaped_line_breaks_part_words(saved):
    assert texts(read_items(saved(as_table(RECORDS["twarc-csv"] | {"text": "a\\nb"})))) == ["a\nb"]


def test_the_users_word_outranks_a_known_export():
    items = read_items(
        FILES / "meltwater.csv", text_field="Sentiment", author_field="none", time_field="none"
    )
    assert items.select("text", "author", "created_at_ms", "id").row(0) == ("neutral", None, None, "doc0")


def test_a_tool_that_writes_utc_is_not_moved_by_the_users_zone():
    items = read_items(FILES / "rtweet_windows.csv", encoding="cp1252", timezone="Asia/Almaty")
    assert utc_times(items) == TIMES


def test_ids_that_a_spreadsheet_rounded_do_not_merge_a_known_tools_posts(saved):
    table = pl.read_csv(FILES / "twint.csv", infer_schema=False).with_columns(id=pl.lit("1.76834E+18"))
    assert read_items(saved(table.write_csv())).n_unique(["source", "id"]) == 4


def test_what_an_unknown_site_sent_is_not_searched_for_texts(saved):
    menu = {"options": {"items": [{"id": "report", "text": "This post made me uncomfortable"}]}}
    capture = {"source_platform": "example.org", "timestamp_collected": 1, "data": {"blurb": "hi", **menu}}
    items, error = read_until_error(saved(capture))
    assert texts(items) == []
    assert "no text among the fields: blurb, options; name it with --text-field" in error
    assert texts(read_items(saved(capture), text_field="blurb")) == ["hi"]


def test_of_a_meta_download_private_messages_are_read_only_when_named(saved, tmp_path):
    saved([RECORDS["a Facebook download"]], "your_facebook_activity/comments_and_reactions/comments.json")
    chat = saved((FILES / "messenger.json").read_bytes(), "your_facebook_activity/messages/a/message_1.json")
    assert texts(read_items(tmp_path)) == ["hi"]
    assert len(texts(read_items(chat.parent))) == 4


def test_whatsapps_own_words_are_no_posts(saved):
    lines = [
        '14/03/2024, 18:29 - Ana changed the subject to "News: today"',
        "14/03/2024, 18:30 - +7 700 000 0000: IMG-20240314-WA0001.jpg (file attached)",
        "broken: again",
        "14/03/2024,\xa018:31 – Ana: This message was deleted",
        "14/03/2024, 18:32 - Ana: <Без медиафайлов>",
        "\u200e[14/03/2024, 6:33:00\u202fPM] ~\u202fBo: \u200eimage omitted",
        "[14/03/2024, 6:34:00\u202fPM] ~\u202fBo: so slow \u200e<This message was edited>",
    ]
    items = posts(read_items(saved("\r\n".join(lines))))
    assert items.select("author", "text").rows() == [("+7 700 000 0000", "broken: again"), ("Bo", "so slow")]
    assert utc_times(items) == ["2024-03-14 18:30:00", "2024-03-14 18:34:00"]


def test_dated_lines_with_no_sender_are_not_a_chat(saved):
    lines = ["14/03/2024 18:29 - slow again", "15/03/2024 18:29 - fine today"]
    assert texts(read_items(saved("\n".join(lines)))) == lines


def test_telegrams_html_gives_forwards_and_the_sender_of_joined_messages(saved, tmp_path):
    def message(kind, body):
        time = '<div class="pull_right date details" title="14.03.2024 18:30:00 UTC+00:00">18:30</div>'
        return f'<div class="message {kind}" id="message1">\n<div class="body">{time}\n{body}</div></div>'

    forward = (
        '<div class="forwarded body"><div class="from_name">Bo</div><div class="text">theirs</div></div>'
    )
    page = '<!DOCTYPE html>\n<html><div class="text bold">A chat</div><div class="history">'
    page += message("service", "") + message(
        "default clearfix",
        '<div class="from_name">\nAnn\n</div><div class="text">\na &amp; <b>b</b><br>c\n</div>',
    )
    saved(page + message("default clearfix joined", forward), "messages2.html")
    saved("not a post", "files/notes.txt")
    saved(page, "messages.html")
    items = read_items(tmp_path / "messages2.html")
    assert items.select("text", "author", "repost").rows()[1:] == [
        ("a & b\nc", "Ann", False),
        ("theirs", "Ann", True),
    ]
    assert texts(read_items(tmp_path)) == ["a & b\nc", "a & b\nc", "theirs"]


def test_comments_that_were_never_published_are_no_posts(saved):
    wordpress = (FILES / "wordpress_wxr.xml").read_text().replace("approved>1<", "approved>spam<", 1)
    disqus = (FILES / "disqus.xml").read_text().replace("<isDeleted>false", "<isDeleted>true", 1)
    for export in (wordpress, disqus):
        items = read_items(saved(export))
        assert (texts(items), items["dropped"][0]) == (TEXTS[1:], "not_a_post")
