import time
from dataclasses import replace
from threading import Event

import pytest

from moodwire.ingest.items import SourceError
from moodwire.ingest.live.bluesky import Bluesky
from support.following import QUICK, Following, eventually
from support.jetstream import Jetstream


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def server(request):
    with Jetstream(request.param, from_start=True) as server:
        yield server


def publish(server, first, last, **when):
    for number in range(first, last + 1):
        server.post(f"post {number}", **when)
    return [f"post {number}" for number in range(first, last + 1)]


def test_a_reconnect_that_repeats_gives_each_post_once(server, caplog):
    texts = publish(server, 1, 100)
    with Following(Bluesky(server.url, QUICK)) as run:
        server.wait_for_reader()
        server.replay_from = 40
        server.hang_up()
        texts += publish(server, 101, 150)
        run.wait_for("post 150")
    assert run.texts == texts
    assert run.items.height == 150
    assert len(server.requests) == 2
    assert caplog.text.count("is down") == caplog.text.count("is back") == 1


def test_a_restart_loses_nothing_and_skips_what_is_well_behind_its_cursor(server, caplog):
    publish(server, 1, 9, at_s=time.time() - 20)
    publish(server, 10, 10)
    with Following(Bluesky(server.url, QUICK)) as first:
        first.wait_for("post 10")
    missed = publish(server, 11, 20)
    server.replay_from = 3
    with Following(Bluesky(server.url, QUICK), first.cursor) as second:
        second.wait_for("post 20")
    assert second.texts == (["post 10", *missed] if server.version == 1 else missed)
    assert "cursor" in server.requests[-1]
    assert "missing" not in caplog.text


def test_a_cursor_too_old_reports_the_gap_and_reads_what_is_left(server, caplog):
    publish(server, 1, 1, at_s=1_700_000_000)
    with Following(Bluesky(server.url, QUICK)) as first:
        first.wait_for("post 1")
    kept = publish(server, 2, 9)[3:]
    server.oldest = 5
    with Following(Bluesky(server.url, QUICK), first.cursor) as second:
        second.wait_for("post 9")
    assert second.texts == kept
    assert caplog.text.count("no longer holds the posts from 2023-11-14") == 1
    missed = [batch.missed_ms for batch in second.batches if batch.missed_ms]
    assert missed == [(1_700_000_000_000, second.items["created_at_ms"][0])]


def test_the_state_follows_the_stream(server):
    server.post("long ago", at_s=(long_ago_s := int(time.time()) - 3600))
    with Following(Bluesky(server.url, QUICK)) as run:
        eventually(lambda: run.states == ["catching_up", "live"])
        server.refusals = [(503, {})]
        server.hang_up()
        server.post("now")
        run.wait_for("now")
    assert run.batches[0].read_until_ms == long_ago_s * 1000
    assert (run.states[2], run.states[-1]) == ("down", "live")


def test_an_account_s_past_is_not_counted_as_new_after_a_resync():
    now_s = time.time()
    with Jetstream(from_start=True) as server, Following(Bluesky(server.url, QUICK)) as run:
        server.resync()
        for hours in range(1, 201):
            server.post("old", written_s=now_s - hours * 3600)
        server.post("a slow clock", written_s=now_s - 7200, did="did:plc:other")
        server.post("new")
        run.wait_for("new")
    assert run.texts == ["a slow clock", "new"]
    assert (run.items["dropped"] == "duplicate").sum() == 200


def test_an_imported_past_is_not_counted_as_new(server):
    server.post("imported", written_s=1_500_000_000)
    server.post("new")
    with Following(Bluesky(server.url, QUICK)) as run:
        run.wait_for("new")
    assert run.texts == ["new"]


@pytest.mark.parametrize("status", ["deleted", "takendown"])
def test_a_closed_account_withdraws_its_posts(server, status):
    server.post("before")
    server.close_account(status)
    server.post("after", did="did:plc:other")
    with Following(Bluesky(server.url, QUICK)) as run:
        run.wait_for("after")
    author = run.items["author"][0]
    assert run.items.filter("deletes").select("source", "author", "id").rows() == [("bluesky", author, None)]


def test_a_rebuilt_server_with_low_numbers_is_not_taken_for_an_overlap():
    with Jetstream() as server, Following(Bluesky(server.url, QUICK), "5000 1700000000000000") as run:
        server.wait_for_reader()
        server.post("fresh")
        run.wait_for("fresh")


def test_deletes_broken_and_huge_frames_do_not_end_the_stream(server):
    with Following(Bluesky(server.url, QUICK)) as run:
        server.wait_for_reader()
        server.send_raw('{"did":')
        post_id = server.post("regretted")
        server.delete(post_id)
        server.post("x" * 2**21)
        server.post("after")
        run.wait_for("after")
    assert run.items["dropped"].to_list() == ["malformed", None, "not_a_post", None]
    assert run.items.filter("deletes")["id"].to_list() == [post_id]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("frame", "cause"),
    [("x" * 2**21, "exceeds limit"), ('{"$type":"error","error":"ConsumerTooSlow"}', "ConsumerTooSlow")],
    ids=["over the size limit", "error"],
)
def test_a_frame_that_ends_the_connection_is_named(frame, cause, caplog):
    with Jetstream(from_start=True) as server, Following(Bluesky(server.url, QUICK)) as run:
        server.wait_for_reader()
        server.send_raw(frame)
        eventually(lambda: len(server.requests) == 2)
        server.post("after")
        run.wait_for("after")
    assert cause in caplog.text
    assert run.items.height == 1


def test_a_silent_connection_is_replaced_and_reported_once(server, caplog):
    with Following(Bluesky(server.url, replace(QUICK, silence_s=0.2))):
        eventually(lambda: len(server.requests) >= 3)
    assert caplog.text.count("is down") == 1
    assert "is back" not in caplog.text


def test_retry_after_is_waited_for(server):
    server.refusals = [(429, {"Retry-After": "1"})]
    server.post("after")
    began_s = time.monotonic()
    with Following(Bluesky(server.url, QUICK)) as run:
        run.wait_for("after")
    assert time.monotonic() - began_s >= 1


def test_a_wrong_address_is_an_error_that_hides_its_query(server):
    server.refusals = [(404, {})]
    with pytest.raises(SourceError, match="HTTP 404 Not Found") as raised:
        next(Bluesky(f"{server.url}?key=hush", QUICK).batches(None, Event()))
    assert "hush" not in str(raised.value)
    assert server.requests[0]["key"] == "hush"
