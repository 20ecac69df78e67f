import gzip
from threading import Event

import pytest

from moodwire.ingest.items import SourceError
from moodwire.ingest.live.feed import PolledFeed
from support.following import QUICK, Following, eventually
from support.website import Website


class NewsSite(Website):
    """Lists its latest three comments, newest first."""

    def __init__(self, *comments, guids=True):
        super().__init__(self._answer)
        self.comments, self._guids = list(comments), guids

    def _answer(self, _path, headers):
        comments = list(enumerate(self.comments))
        etag = f'"{len(comments)}"'
        if headers["If-None-Match"] == etag:
            return 304, {}, b""
        items = "".join(
            f"<item>{f'<guid>c{number}</guid>' * self._guids}<description>{text}</description>"
            f"<pubDate>Sat, 01 Jun 2024 10:{number:02}:00 +0000</pubDate></item>"
            for number, text in comments[:-4:-1]
        )
        document = f'<?xml version="1.0" encoding="windows-1251"?><rss><channel>{items}</channel></rss>'
        return 200, {"ETag": etag, "Content-Encoding": "gzip"}, gzip.compress(document.encode("cp1251"))


@pytest.mark.parametrize("guids", [True, False])
def test_each_comment_is_passed_on_once_across_polls_and_restarts(guids, caplog):
    with NewsSite("один", "two", guids=guids) as site:
        with Following(PolledFeed(site.url, QUICK)) as first:
            eventually(lambda: len(site.requests) >= 3)
            site.comments.append("three")
            first.wait_for("three")
        site.comments.append("four")
        with Following(PolledFeed(site.url, QUICK), first.cursor) as second:
            second.wait_for("four")
    assert first.texts == ["один", "two", "three"]
    assert second.texts == ["four"]
    assert first.items["id"].drop_nulls().n_unique() == 3
    assert [headers["If-None-Match"] for _, headers in site.requests[:2]] == [None, '"2"']
    assert not caplog.text


def test_a_feed_that_moved_faster_than_the_polls_is_reported(caplog):
    with NewsSite("a") as site, Following(PolledFeed(site.url, QUICK)) as run:
        run.wait_for("a")
        site.comments += ["b", "c", "d", "e"]
        run.wait_for("e")
    assert caplog.text.count("items may be missing") == 1


def test_a_feed_that_has_worked_outlasts_any_bad_answers(caplog):
    with NewsSite("a") as site, Following(PolledFeed(f"{site.url}/feed?key=hush", QUICK)) as run:
        run.wait_for("a")
        cut_short = (200, {"Content-Length": 99}, b"<rss>")
        site.scripted = [(503, {}, b""), (404, {}, b""), (200, {}, b"<html>Back soon</html>"), cut_short]
        eventually(lambda: "is back" in caplog.text)
        site.comments.append("b")
        run.wait_for("b")
    assert run.texts == ["a", "b"]
    assert caplog.text.count("is down") == caplog.text.count("is back") == 1
    assert "hush" not in caplog.text


def test_a_server_that_is_not_up_is_waited_for_without_showing_secrets(caplog):
    with NewsSite() as site:
        source = PolledFeed(site.url.replace("//", "//me:hush@") + "/?key=hush", QUICK)
    with Following(source):
        eventually(lambda: "is down: Connection refused" in caplog.text)
    assert "hush" not in caplog.text + source.name + source.key


@pytest.mark.parametrize(
    ("headers", "body", "message"),
    [
        ({}, b"<!doctype html><html><body>News</body></html>", "not a whole feed"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b" " * 17 * 2**20, 1), "over 16 MiB"),
    ],
    ids=["a page", "too large"],
)
def test_an_address_that_is_no_feed_is_an_error(headers, body, message):
    with Website(lambda *_: (200, headers, body)) as site, pytest.raises(SourceError, match=message):
        next(PolledFeed(site.url, QUICK).batches(None, Event()))
