"""The compose file's own commands and configuration, from the demo stream to dashboards and a webhook."""

import json
import re
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import requests

from support.compose import Stack, services
from support.dashboards import Viewer, load
from support.servers import ROOT, Prometheus, wait_until
from support.streams import make_posts, write_lines

CHOSEN = {"job": "moodwire", "topic": "zorvex", "lang": "ru", "window": "24h"}


class Inbox(BaseHTTPRequestHandler):
    """Stands in for a webhook, Slack and Telegram."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages.append((self.path, body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok" if self.path == "/slack" else b'{"ok":true,"result":{"chat":{"id":1}}}')

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def inbox():
    with ThreadingHTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.messages = []
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, inbox):
    """With a second `serve`, once the demo's history is counted and its outage has been found."""
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_redis()
        stack.start_kafka()
        for name in [
            "ingest",
            "keep",
            *["worker"] * services()["worker"]["deploy"]["replicas"],
            "serve",
            "serve",
        ]:
            stack.start_moodwire(name, MOODWIRE_PUBLIC_URL="https://mood.example")
        stack.start_alertmanager(f"http://127.0.0.1:{inbox.server_port}")
        stack.start_prometheus()
        for condition in (
            "count(up == 1) == 6",
            "count(moodwire_worker_partitions > 0) == 2",
            "count(moodwire_stale == 0) == 2",
            'count(moodwire_shift_open{topic="zorvex", kind="fall"} == 1) == 2',
        ):
            wait_until(lambda condition=condition: stack.prometheus.query(condition), 180, condition)
        yield stack


def first(stack, name):
    return stack.processes[name][0][1]


def received(inbox, path, text):
    def find():
        return [body for at, body in inbox.messages if at.startswith(path) and text in json.dumps(body)]

    return wait_until(find, what=f"{text} at {path}")[-1]


def viewer(stack, name):
    now_s = int(time.time())
    return Viewer(stack.prometheus, load(name), now_s - 60, now_s, 2, CHOSEN)


def test_every_health_check_passes(stack):
    for container in stack.started:
        wait_until(container.is_healthy, 20, container.service["healthcheck"]["test"])


@pytest.mark.parametrize("name", ["ingest", "worker", "keep", "serve"])
def test_metrics_pass_promtool_and_are_documented(stack, name):
    text = first(stack, name).get("/metrics").text
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    names = re.findall(r"^# TYPE (moodwire_\w+)(?<!_created) ", text, re.MULTILINE)
    manual = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert names
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_outage_reaches_a_webhook_once_with_its_link(stack, inbox):
    body = received(inbox, "/webhook", "zorvex: a fall in net sentiment")
    (alert,) = [alert for alert in body["alerts"] if alert["labels"]["kind"] == "fall"]
    assert alert["status"] == "firing"
    assert alert["annotations"]["link"] == "https://mood.example/?topic=zorvex"
    assert {
        alert["labels"]["alertname"] for _, body in inbox.messages for alert in body.get("alerts", ())
    } == {"MoodwireShift"}


def test_a_name_stays_text_in_slack_and_telegram(stack, inbox):
    alert = {
        "labels": {"alertname": "MoodwireShift", "topic": "<!here> AT&T", "kind": "rise"},
        "annotations": {"summary": "<!here> AT&T: a rise", "link": "http://localhost:8000/?topic=AT%26T"},
    }
    requests.post(f"http://127.0.0.1:{stack.ports['9093']}/api/v2/alerts", json=[alert], timeout=30)
    expected = "&lt;!here&gt; AT&amp;T: a rise\nhttp://localhost:8000/?topic=AT%26T"
    assert received(inbox, "/slack", "AT%26T")["attachments"][0]["text"].strip() == expected
    assert received(inbox, "/bot-telegram", "AT%26T")["text"].strip() == expected


def test_the_sentiment_dashboard_shows_the_outage_and_two_servers_double_nothing(stack):
    view = viewer(stack, "sentiment")
    choices = view.choices()
    assert choices["job"] == ["moodwire"]
    assert choices["topic"] == ["plinvek", "tavrelix", "zorvex"]
    assert {"en", "ru", "kk"} <= set(choices["lang"])
    assert {s["metric"]["window"] for s in stack.prometheus.query("moodwire_topic_volume")} == set(
        choices["window"]
    )
    annotations = view.annotations()
    assert "fall" in annotations["Shifts"]
    (model,) = annotations["Model changes"].values()
    assert model[view.end_s] / 1000 == pytest.approx(view.end_s, abs=600)

    panels = view.panels()
    served = re.search(
        r'moodwire_topic_volume{topic="zorvex",window="24h"} (\d+)',
        first(stack, "serve").get("/metrics").text,
    )
    posts = pytest.approx(int(served[1]), rel=0.02)  # The stream goes on meanwhile.
    assert panels["Posts, last $window"][""][view.end_s] == posts
    assert panels["Posts by topic"]["zorvex"][view.end_s] == posts
    for title in ("Posts by class", "Posts by language"):
        assert sum(line[view.end_s] for line in panels[title].values()) == posts


def test_every_panel_of_the_pipeline_dashboard_has_data(stack):
    panels = wait_until(lambda: viewer(stack, "pipeline").panels(), 30)
    assert list(panels["Workers ready"][""].values()) == [2]
    assert len(panels["Posts a second"]) == 2
    assert sum(list(line.values())[-1] for line in panels["Partitions"].values()) == 12


def test_a_topic_saved_by_rename_counts_posts_sent_from_the_host(stack):
    topics = stack.folder / "deploy/topics/topics.toml"
    draft = topics.with_suffix(".tmp")
    draft.write_bytes(topics.read_bytes() + b'quillo = "quillo"\n')
    draft.replace(topics)
    wait_until(lambda: "quillo" in first(stack, "serve").json("/api/summary")["topics"])

    posts = make_posts(300, start_s=int(time.time()) - 60, end_s=int(time.time()))
    file = write_lines(stack.folder / "posts.jsonl", posts)
    stack.commands.run("ingest", file, "--kafka", f"127.0.0.1:{stack.ports['9092']}")
    expected = sum("Quillo" in post["text"] for post in posts)
    query = f'max(sum by (instance) (moodwire_matched_posts_total{{topic="quillo"}})) == {expected}'
    wait_until(lambda: stack.prometheus.query(query), what=query)
    wait_until(lambda: first(stack, "serve").json("/api/posts", q="quillo")["total"] == expected)


def test_the_rules_are_quiet_about_workers_and_ingest_under_watch(moodwire, tmp_path):
    watch = moodwire.start("watch", "-", "--port", 0, stdin=subprocess.PIPE)
    job = {"job_name": "moodwire", "static_configs": [{"targets": [watch.url.removeprefix("http://")]}]}
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "deploy/prometheus/rules.yml")],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    with Prometheus(tmp_path / "prometheus", tmp_path / "prometheus.yml") as prometheus:
        wait_until(lambda: prometheus.query("job:moodwire_only_watch:max"))
        wait_until(lambda: not prometheus.query("ALERTS"))  # Not even a pending one.
    watch.process.stdin.close()
