import logging
import time
from dataclasses import replace
from threading import Event

import pytest

from moodwire.ingest.items import SourceError
from moodwire.ingest.live.mastodon import Mastodon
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
