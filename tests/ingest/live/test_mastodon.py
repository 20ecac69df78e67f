import logging
import time
from dataclasses import replace
from threading import Event

import pytest

from moodwire.ingest.items import SourceError
from moodwire.ingest.live.mastodon import Mastodon
from moodwire.ingest.live.retry import Timing
from support.following import QUICK, Following, eventually
from support.mastodon import TOKEN, MastodonServer
from support.website import Website


@pytest.fixture
def server():
    with MastodonServer() as server:
        yield server


@pytest.mark.parametrize("token", [None, TOKEN], ids=["polled", "streamed"])
def test_a_restart_pages_through_all_that_it_missed(server, token):
    server.post("old", at_s=time.time() - 60)
    server.post("before")
    with Following(Mastodon(server.url, token, QUICK)) as first:
        first.wait_for("before")
    missed = [f"post {number}" for number in range(130)]
    for text in missed:
        server.post(text)
    with Following(Mastodon(server.url, token, QUICK), first.cursor) as second:
        second.wait_for("post 129")
        server.post("live")
        second.wait_for("live")
    assert second.texts == ["before", *missed, "live"]
    assert second.cursor == server.statuses[-1]["id"]


def test_polling_finds_a_post_that_appears_behind_a_higher_id(server):
    server.post("first")
    with Following(Mastodon(server.url, None, QUICK)) as run:
        run.wait_for("first")
        server.post("held up", at_s=(int(server.statuses[0]["id"]) >> 16) / 1000 - 2)
        run.wait_for("held up")
    assert run.texts == ["first", "held up"]


def test_a_dropped_stream_is_filled_from_the_timeline(server):
    with Following(Mastodon(server.url, TOKEN, QUICK)) as run:
        server.post("one")
        run.wait_for("one")
        server.hang_up()
        server.post("two")
        run.wait_for("two")
        server.post("three")
        run.wait_for("three")
    assert run.texts == ["one", "two", "three"]


def test_a_delete_names_the_post_as_it_was_passed_on(server):
    with Following(Mastodon(server.url, TOKEN, QUICK)) as run:
        status = server.post("regretted")
        run.wait_for("regretted")
        server.announce("delete", status["id"])
        eventually(lambda: run.items.height == 2)
    assert run.items["dropped"].to_list() == [None, "not_a_post"]
    assert run.items.filter("deletes").select("source", "id").rows() == [("mastodon", status["uri"])]
    assert run.items.select("source", "id").row(0) == ("mastodon", status["uri"])


def test_a_quiet_stream_is_renewed_without_complaint(server, caplog):
    with Following(Mastodon(server.url, TOKEN, replace(QUICK, silence_s=0.5))):
        eventually(lambda: sum(path == "/api/v2/instance" for path, _ in server.requests) >= 2)
    assert "is down" not in caplog.text


@pytest.mark.parametrize("token", [None, "wrong-token"])
def test_a_missing_or_wrong_token_names_the_variable_and_is_never_logged(server, token, caplog):
    server.needs_token = True
    with (
        caplog.at_level(logging.DEBUG),
        pytest.raises(SourceError, match="MOODWIRE_MASTODON_TOKEN") as raised,
    ):
        next(Mastodon(server.url, token, QUICK).batches(None, Event()))
    ours = [record.getMessage() for record in caplog.records if record.name != "websockets.server"]
    assert "wrong-token" not in f"{raised.value} {ours}"


def test_the_token_does_not_follow_a_redirect(server):
    with Website(lambda *_: (404, {}, b"")) as elsewhere:
        server.scripted = [(302, {"Location": f"{elsewhere.url}/api/v2/instance"}, b"")]
        with Following(Mastodon(server.url, TOKEN, QUICK)):
            eventually(lambda: elsewhere.requests)
    assert server.requests[0][1]["Authorization"] == f"Bearer {TOKEN}"
    assert "Authorization" not in elsewhere.requests[0][1]


@pytest.mark.parametrize(
    ("address", "token", "message"),
    [("http://mastodon.example", TOKEN, "Use https"), ("mastodon.example", "Bearer x", "token alone")],
)
def test_a_token_that_cannot_be_sent_safely_is_refused_before_any_connection(address, token, message):
    with pytest.raises(SourceError, match=message):
        Mastodon(address, token, QUICK)


@pytest.mark.parametrize(
    ("level", "token", "advice"),
    [("disabled", None, "/tags/NAME"), ("disabled", TOKEN, "/tags/NAME"), ("authenticated", None, "_TOKEN")],
)
def test_a_closed_public_timeline_is_said_at_once(server, level, token, advice):
    server.access = {"live_feeds": {"local": level, "remote": level}}
    with pytest.raises(SourceError, match=advice):
        next(Mastodon(server.url, token, QUICK).batches(None, Event()))


def test_a_half_open_timeline_is_read_and_says_so(server, caplog):
    server.access = {"live_feeds": {"local": "public", "remote": "authenticated"}}
    server.post("from here")
    with Following(Mastodon(server.url, None, QUICK)) as run:
        run.wait_for("from here")
    assert caplog.text.count("gives only its local posts") == 1


@pytest.mark.parametrize("token", [None, TOKEN], ids=["polled", "streamed"])
def test_a_hashtag_is_followed_where_the_public_timeline_is_off(server, token):
    server.access = {"live_feeds": {"local": "disabled", "remote": "disabled"}}
    server.post("first #Зорвекс")
    with Following(Mastodon(f"{server.url}/tags/Зорвекс", token, QUICK)) as run:
        run.wait_for("first #Зорвекс")
        server.post("something else")
        server.post("second #зорвекс")
        run.wait_for("second #зорвекс")
    assert run.items.height == 2


def test_every_way_of_typing_a_hashtag_is_one_source():
    typed = ["/tags/Zorvex", "/tags/zorvex/", "/tags/#zorvex", "/tags/%23zorvex", "/#zorvex", "/tag/zorvex"]
    sources = [Mastodon(f"a.example{path}", None, QUICK) for path in typed]
    assert {source.name for source in sources} == {"mastodon:a.example/tags/zorvex"}
    assert len({source.key for source in [*sources, Mastodon("a.example", None, QUICK)]}) == 2
    with pytest.raises(SourceError, match="one name"):
        Mastodon("a.example/tags/", None, QUICK)


class BusyServerTime(Event):
    """A clock and a stop. Each wait moves the clock on, and the server posts all the while."""

    def __init__(self, posts_per_s, minutes):
        super().__init__()
        self.now_s = self._began_s = 1_800_000_000.0
        self._posts_per_s, self._end_s = posts_per_s, self.now_s + 60 * minutes
        self.server = MastodonServer(lambda: self.now_s)

    def wait(self, timeout=None):
        self.now_s += timeout
        while (at_s := self._began_s + len(self.server.statuses) / self._posts_per_s) < self.now_s:
            self.server.post("post", at_s=at_s)
        if self.now_s > self._end_s:
            self.set()
        return self.is_set()


@pytest.mark.parametrize(("posts_per_s", "state"), [(7, "live"), (14, "catching_up")])
def test_polling_stays_within_the_paging_limit(posts_per_s, state):
    ticks = BusyServerTime(posts_per_s, minutes=16)
    with ticks.server as server:
        server.paging_limit = 300
        batches = list(Mastodon(server.url, None, Timing(clock=server.clock)).batches(None, ticks))
    ids = [id_ for batch in batches for id_ in batch.items["id"]]
    assert ids == [status["uri"] for status in server.statuses[: len(ids)]]
    assert "down" not in {batch.state for batch in batches}
    assert batches[-1].state == state
    assert len(ids) > min(posts_per_s, 11) * 15 * 60
