"""The API over an archive, through `explore`."""

import csv
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime

import polars as pl
import pytest
import requests

from support.commands import Commands
from support.servers import wait_until
from support.streams import make_posts, write_lines

START_S = int(datetime(2021, 3, 1, tzinfo=UTC).timestamp())
DAY_S = 86_400
BAD_DAY_S = START_S + 3 * DAY_S
HEADLINE = "Zorvex fined a record sum after the awful blackout that left thousands of homes dark"
TOPICS = ("--topic", "zorvex", "--topic", "quillo")


def archive_posts():
    rng = random.Random(1)
    posts = make_posts(3000, start_s=START_S, end_s=START_S + 5 * DAY_S)
    complaints = make_posts(200, start_s=BAD_DAY_S, end_s=BAD_DAY_S + DAY_S, seed=1)
    for post in complaints:
        filler = rng.choice(
            ["so", "very", "today", "again", "here", "now", "really", "still", "just", "truly"]
        )
        post["text"] = f"{filler} Zorvex billing error, terrible #ZorvexFail https://example.org/status."
    copies = make_posts(30, start_s=BAD_DAY_S, end_s=BAD_DAY_S + 600, seed=2)
    for post in copies:
        post["text"] = HEADLINE
    for number, post in enumerate(everything := posts + complaints + copies):
        post |= {"author": f"user{number % 500}", "engagement": number % 97}
        post["fields"] = {"region": rng.choice(["north", "south"])} if number % 10 else {}
    return [*everything, {"id": "undated", "source": "test", "text": "=Zorvex is awful"}]


POSTS = archive_posts()


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    with Commands(tmp_path_factory.mktemp("explore")) as started:
        write_lines(started.folder / "posts.jsonl", POSTS)
        yield started


@pytest.fixture(scope="module")
def explore(commands):
    return commands.start("explore", "posts.jsonl", *TOPICS, "--port", 0, "--title", "A study")


@pytest.fixture
def own(moodwire, tmp_path):
    """Starts an `explore` that a test may change."""
    write_lines(tmp_path / "posts.jsonl", POSTS)
    return lambda *more, **options: moodwire.start("explore", "posts.jsonl", "--port", 0, *more, **options)


def send(server, method, path, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return requests.request(method, server.url + path, json=body, headers=headers, timeout=30)


def csv_rows(reply):
    reply.raise_for_status()
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


def test_explore_replay_posts_and_the_export_give_one_answer(explore, commands):
    commands.run("replay", "posts.jsonl", *TOPICS, "--out", "out", "--posts")
    frozen = json.loads((commands.folder / "out/summary.json").read_text())
    wait_until(lambda: explore.json("/api/summary")["status"]["shifts_checked"])
    assert explore.json("/api/summary") == frozen
    counts = frozen["topics"]["zorvex"]
    assert counts["posts"] == sum("Zorvex" in post["text"] for post in POSTS)
    for asked in ({"topic": "zorvex"}, {"q": "zorvex"}):
        assert explore.json("/api/posts", **asked, label="negative")["total"] == counts["negative"]
    exported = csv_rows(explore.get("/api/posts.csv", topic="zorvex"))
    scored = pl.read_parquet(commands.folder / "out/scored_posts.parquet").filter(topic="zorvex")
    assert [(row["id"], row["label"]) for row in exported] == scored.select("id", "label").rows()
    assert exported[-1]["text"] == "'=Zorvex is awful"
    empty = explore.get("/api/posts.csv", q="nowhere")
    assert empty.content.decode("utf-8-sig").split(",")[:3] == ["topic", "id", "created_at"]


@pytest.mark.parametrize(
    ("sort", "field", "falls"),
    [("-time", "time", True), ("score", "score", False), ("-engagement", "engagement", True)],
)
def test_paging_gives_each_post_once_and_in_order(explore, sort, field, falls):
    asked, posts, cursor = {"topic": "zorvex", "start_s": BAD_DAY_S, "end_s": BAD_DAY_S + 30_000}, [], None
    while True:
        page = explore.json("/api/posts", **asked, sort=sort, limit=70, cursor=cursor)
        posts, cursor = posts + page["posts"], page["next"]
        if not cursor:
            break
    assert len({post["id"] for post in posts}) == len(posts) == page["total"] > 140
    values = [post[field] for post in posts if post[field] is not None]
    assert values == sorted(values, reverse=falls)
    assert all("".join(part["text"] for part in post["parts"]) == post["text"] for post in posts)
    assert all(any(p["matched"] and "Zorvex" in p["text"] for p in post["parts"]) for post in posts)


def test_every_number_opens_its_posts(explore):
    def total(**more):
        return explore.json("/api/posts", topic="zorvex", limit=1, **more)["total"]

    found = explore.json("/api/breakdown", topic="zorvex")
    assert "billing error" in [entry["value"] for entry in found["phrases"]["negative"]]
    assert [(e["value"], e["posts"]) for e in found["hashtags"]] == [("#zorvexfail", 200)]
    assert [(e["value"], e["posts"]) for e in found["links"]] == [("https://example.org/status", 200)]
    for entry in (
        *found["phrases"]["negative"][:3],
        *found["hashtags"],
        *found["links"],
        found["authors"][0],
    ):
        assert total(**entry["select"]) == entry["posts"]
        if entry["query"]:
            left = explore.json("/api/posts", q=f"(zorvex) NOT {entry['query']}", limit=1)["total"]
            assert left == found["total"] - entry["posts"]
    headline = next(post for post in found["copied"] if post["text"] == HEADLINE)
    assert headline["copies"] == total(copy_of=headline["copy_key"]) == 30
    assert total(copy_of=headline["copy_key"], copies="once") == 1
    assert found["once"]["posts"] == total(copies="once") == found["total"] - found["mood"]["copies"]
    assert found["engaging"][0]["engagement"] == 96
    mine = [post for post in POSTS if "Zorvex" in post["text"]]
    assert found["distinct_authors"] == len({post["author"] for post in mine if "author" in post})

    points = explore.json("/api/series", topic="zorvex", every_s=DAY_S, timezone="Asia/Kolkata")["points"]
    assert points["start_s"][1] % DAY_S == DAY_S - 19_800
    spans = zip(points["start_s"], points["end_s"], strict=True)
    assert [total(start_s=start_s, end_s=end_s) for start_s, end_s in spans] == points["posts"]


def test_figures_stand_beside_the_period_before(explore):
    def figures(start_s, **more):
        return explore.json("/api/figures", topic="zorvex", start_s=start_s, end_s=start_s + DAY_S, **more)

    bad, once = figures(BAD_DAY_S), figures(BAD_DAY_S, copies="once")
    assert bad["before"]["mood"] == figures(BAD_DAY_S - DAY_S)["mood"]
    assert bad["mood"]["net"] < bad["before"]["mood"]["net"] - 0.3
    assert (once["mood"]["posts"], once["mood"]["net"]) == (
        bad["mood"]["posts"] - bad["mood"]["copies"],
        bad["mood"]["net_once"],
    )
    assert figures(START_S)["before"] is None
    assert figures(START_S + DAY_S // 2)["before"]["partial"]
    assert figures(START_S - DAY_S)["mood"] is None


def test_a_comparison_gives_shares_worst_days_complaints_and_a_split(explore):
    zorvex, quillo = explore.json("/api/compare", topic=["zorvex", "quillo"], field="region")["topics"]
    dated = {name: [p for p in POSTS[:-1] if name in p["text"]] for name in ("Zorvex", "Quillo")}
    assert zorvex["share"] == pytest.approx(len(dated["Zorvex"]) / sum(map(len, dated.values())), abs=1e-4)
    assert zorvex["worst_day"]["start_s"] == BAD_DAY_S
    complaints = [entry["value"] for entry in zorvex["complaints"]]
    shared = [n for n, each in enumerate(complaints) if each in [e["value"] for e in quillo["complaints"]]]
    assert complaints.index("billing error") < min(shared)
    regions = Counter(post["fields"].get("region") for post in dated["Quillo"])
    assert {part["value"]: part["mood"]["posts"] for part in quillo["split"]} == regions
    assert explore.json("/api/posts", topic="quillo", field="region:")["total"] == regions[None]


def test_bad_questions_are_refused_with_the_cause(explore):
    reply = explore.get("/api/preview", q="zorvex OR (quillo")
    assert (reply.status_code, reply.json()["position"]) == (400, 10)
    for status, asked in (
        (400, {}),
        (404, {"topic": "nobody"}),
        (400, {"topic": "zorvex", "cursor": "9" * 19 + "." + "0" * 16}),
        (400, {"topic": "zorvex", "start_s": 5, "end_s": 5}),
        (422, {"topic": "zorvex", "sort": "size"}),
    ):
        assert explore.get("/api/posts", **asked).status_code == status
    assert explore.get("/api/posts.csv", topic="zorvex", timezone="../Mars").status_code == 400


def test_topics_are_made_on_the_page_and_the_latest_edit_wins_after_a_restart(own):
    server = own(*TOPICS)
    preview = server.json("/api/preview", q='"the bus"')
    assert sum(preview["points"]["posts"]) == preview["total"] == sum("the bus" in p["text"] for p in POSTS)
    assert send(server, "PUT", "/api/topics/a%2Fbus", {"query": '"the bus"'}).json()["origin"] == "api"
    assert send(server, "PUT", "/api/topics/zorvex", {"query": "zorvex billing"}).ok
    assert send(server, "PUT", "/api/topics/bad", {"query": "a OR"}).status_code == 400
    assert send(server, "DELETE", "/api/topics/quillo").status_code == 204
    posts = {name: counts["posts"] for name, counts in server.json("/api/summary")["topics"].items()}
    assert posts == {"zorvex": 200, "a/bus": preview["total"]}
    assert server.stop() == 0

    again = own("--topic", "zorvex=zorvex OR zorvexx", "--topic", "quillo")
    assert again.json("/api/summary")["queries"] == {"zorvex": "zorvex OR zorvexx", "a/bus": '"the bus"'}


def test_a_label_changes_the_counts_of_its_topic_downloads_and_can_be_undone(own):
    server = own(*TOPICS, "--topic", "all=*")
    before = server.json("/api/summary")["topics"]
    post = server.json("/api/posts", topic="zorvex", sort="score", limit=1)["posts"][0]
    assert send(
        server, "POST", "/api/labels", {"topic": "zorvex", "key": post["key"], "label": "positive"}
    ).ok
    counts = before["zorvex"] | {"negative": before["zorvex"]["negative"] - 1}
    counts["positive"] += 1
    assert server.json("/api/summary")["topics"] == before | {"zorvex": counts}
    shown = server.json("/api/posts", topic="zorvex", sort="score", limit=1)["posts"][0]
    assert (shown["label"], shown["corrected"], shown["model_label"]) == ("positive", True, "negative")
    assert [(r["text"], r["label"], r["target"]) for r in csv_rows(server.get("/api/labels.csv"))] == [
        (post["text"], "positive", "Zorvex")
    ]
    assert send(server, "POST", "/api/labels", {"topic": "zorvex", "key": post["key"], "label": None}).ok
    assert server.json("/api/summary")["topics"] == before
    assert send(server, "POST", "/api/labels", {"topic": "zorvex", "key": "0" * 16}).status_code == 404

    check = server.json("/api/check", topic="quillo", limit=20)
    assert (check["estimate"], {post["label"] for post in check["posts"]}) == (None, {None})
    for post in check["posts"]:
        body = {"topic": "quillo", "key": post["key"], "label": "negative", "random": True}
        assert send(server, "POST", "/api/labels", body).ok
    checked = server.json("/api/check", topic="quillo", limit=0)
    assert (checked["labelled"], checked["estimate"]["net"], checked["model"]) == (20, -1, check["model"])


def test_only_this_machines_own_page_may_write_without_the_token(explore):
    def put(**headers):
        return send(explore, "PUT", "/api/topics/bad", {"query": "("}, **headers).status_code

    assert (
        put() == put(Origin=explore.url, Sec_Fetch_Site="same-origin") == 400
    )  # It got as far as the query.
    assert explore.json("/api/table")["about"]["writable"]
    for headers in (
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"X_Forwarded_For": "192.0.2.1"},
        {"Host": "intranet"},
        {"Host": "intranet", "Authorization": "Bearer "},
    ):
        assert put(**headers) == 403, headers


def test_a_token_allows_writing_from_elsewhere_and_can_guard_reading(own, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    server = own("--guard-reading", env={"MOODWIRE_TOKEN_FILE": str(tmp_path / "token")})
    for path in ("/", "/api/summary", "/api/posts.csv?q=*", "/metrics"):
        assert send(server, "GET", path, Authorization="Bearer wrong").status_code == 401
    assert server.get("/healthz").ok
    assert requests.get(server.url + "/api/summary", auth=("anyone", "s3cret"), timeout=30).ok
    assert send(
        server, "PUT", "/api/topics/a", {"query": "a"}, Host="intranet", Authorization="Bearer s3cret"
    ).ok
    assert "s3cret" not in server.log
