"""Each alert, quiet and firing, under `promtool test rules`. Samples are a minute apart."""

import subprocess
from dataclasses import dataclass, field

import pytest
import yaml

from support.servers import ROOT

RULES_FILE = ROOT / "deploy/prometheus/rules.yml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES_FILE.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
SERVE, OTHER_SERVE = 'job="moodwire", instance="a"', 'job="moodwire", instance="b"'
WORKER, OTHER_WORKER = 'job="moodwire-worker", instance="a"', 'job="moodwire-worker", instance="b"'
INGEST = 'job="moodwire-ingest", instance="a"'
KEEP = 'job="moodwire-keep", instance="a"'


@dataclass(frozen=True)
class Case:
    """With no `summary`, the alert must be quiet at minute `at`."""

    alert: str
    story: str
    series: dict
    at: int
    summary: str = ""
    labels: dict = field(default_factory=dict)
    link: str = ""


def shift(kind, values, origin=SERVE, topic="zorvex"):
    return {f'moodwire_shift_size{{{origin}, topic="{topic}", kind="{kind}"}}': values}


def last_item(source, values):
    return {f'moodwire_source_last_item_timestamp_seconds{{{INGEST}, source="{source}"}}': values}


def lag(records, counted_until):
    return {
        f"moodwire_worker_lag_records{{{WORKER}}}": records,
        f"moodwire_counted_until_timestamp_seconds{{{SERVE}}}": counted_until,
    }


def pair(metric, origins, *values):
    return {f"{metric}{{{origin}}}": series for origin, series in zip(origins, values, strict=False)}


def workers(metric, *values):
    return pair(metric, (WORKER, OTHER_WORKER), *values)


def serves(metric, *values):
    return pair(metric, (SERVE, OTHER_SERVE), *values)


def server(command, values, url="http://127.0.0.1:8000/"):
    return {f'moodwire_server_info{{{SERVE}, command="{command}", public_url="{url}"}}': values}


def state(name, value, values):
    return {f'moodwire_input_state{{{SERVE}, input="{name}", state="{value}"}}': values}


def keep(metric, values):
    return pair(metric, [KEEP], values)


def gaps(*values):
    return pair(
        "moodwire_gaps_total", [f'{origin}, reason="expired"' for origin in (SERVE, OTHER_SERVE)], *values
    )


FALL = {
    "summary": "zorvex: a fall in net sentiment (-0.42)",
    "labels": {"topic": "zorvex", "kind": "fall"},
    "link": "http://localhost:8000/?topic=zorvex",
}
LOST = {
    "summary": "Posts were gone before they were counted (expired)",
    "labels": {"reason": "expired"},
}
FEED = "https://news.example/feed"
REFUSED = "moodwire_worker_refused_dead_letters_total"
OVERRULED = "moodwire_worker_topics_overruled"
UNPURGED = "moodwire_history_oldest_unpurged_delete_seconds"
SOURCE_DOWN = f'moodwire_source_down{{{INGEST}, source="bluesky"}}'
LETTERS = "moodwire_worker_dead_letters_total"

# fmt: off
CASES = [
    Case("Shift", "once for two servers", shift("fall", "-0.42x5") | shift("fall", "-0.42x5", OTHER_SERVE),
         5, **FALL),
    Case("Shift", "through a restart", shift("fall", "-0.42x4 stale -0.42x3"), 5, **FALL),
    Case("Shift", "with its name escaped in the link", shift("surge", "3.26x5", topic="AT&T #1/Ы"), 5,
         "AT&T #1/Ы: 3.3 times the usual number of posts", {"topic": "AT&T #1/Ы", "kind": "surge"},
         "http://localhost:8000/?topic=AT%26T+%231%2F%D0%AB"),
    Case("Shift", "with a link to the public address",
         shift("fall", "-0.42x5") | server("watch", "1x5", "https://mood.example/team/"), 5,
         **FALL | {"link": "https://mood.example/team/?topic=zorvex"}),
    Case("Shift", "once it is over", shift("fall", "-0.42x4 stale"), 9),
    Case("Shift", "for a replay", shift("fall", "-0.42x5", 'job="moodwire-replay"'), 5),

    Case("SourceDown", "in ingest", {SOURCE_DOWN: "0 1x10"}, 7,
         "bluesky cannot be read", {"source": "bluesky"}),
    Case("SourceDown", "in watch", state("bluesky", "down", "1x10"), 7,
         "bluesky cannot be read", {"source": "bluesky"}),
    Case("SourceDown", "for a reconnect", {SOURCE_DOWN: "0 1 0x8"}, 7),

    Case("SourceStalled", "for a stream", last_item("bluesky", "0x20"), 11,
         "Nothing has come from bluesky for 11m 0s", {"source": "bluesky"}),
    Case("SourceStalled", "for a feed after a day", last_item(FEED, "0x1500"), 1500,
         f"Nothing has come from {FEED} for 1d 1h 0m 0s", {"source": FEED}),
    Case("SourceStalled", "while posts come", last_item("bluesky", "0+60x20"), 20),
    Case("SourceStalled", "for a feed overnight", last_item(FEED, "0x600"), 600),
    Case("SourceStalled", "for files that ended", last_item("files", "0x60"), 60),

    Case("IngestDown", "when it has left DNS", {f"up{{{INGEST}}}": "1x5 stale"}, 12, "No ingest is running"),
    Case("IngestDown", "for watch", server("watch", "1x20"), 12),
    Case("IngestDown", "through a restart", {f"up{{{INGEST}}}": "1x5 0 0 1x5"}, 7),

    Case("LagGrowing", "at half speed", lag("0+100x30", "0+30x30"), 20,
         "The workers are falling behind, with 2k Kafka records waiting"),
    Case("LagGrowing", "while catching up", lag("9000-100x30", "-9000+90x30"), 20),
    Case("LagGrowing", "when it is a second's worth", lag("0+100x30", "-1+60x30"), 20),

    Case("DeadLetters", "for a flood", workers(LETTERS, "0+3x20", "0+2x20"), 20,
         "About 50 unreadable items were set aside in ten minutes"),
    Case("DeadLetters", "for a stray one", workers(LETTERS, "500x15 501x5"), 20),

    Case("WorkerDown", "when one left DNS", workers("up", "1x70", "1x60 stale"), 65, "Workers missing: 1"),
    Case("WorkerDown", "while one hangs", workers("up", "1x200", "1x60 0x140"), 200, "Workers missing: 1"),
    Case("WorkerDown", "through a restart", workers("up", "1x70", "1x60 0 0 1x8"), 62),
    Case("WorkerDown", "after one is replaced", workers("up", "1x60 stale", "_x59 1x20"), 70),
    Case("WorkerDown", "a while after scaling down", workers("up", "1x100", "1x60 stale"), 95),

    Case("NoWorkers", "when all are gone", workers("up", "1x5 0x5", "1x5 stale"), 9,
         "No worker is running, so nothing is counted"),
    Case("NoWorkers", "for a serve that took the place of a watch",
         server("watch", "1 stale") | server("serve", "_ 1x10"), 9,
         "No worker is running, so nothing is counted"),
    Case("NoWorkers", "for watch, even when it has stopped", server("watch", "1x5 stale"), 30),
    Case("NoWorkers", "while one runs", workers("up", "1x10", "0x10"), 9),

    Case("TopicsFileBroken", "until it is mended", workers("moodwire_worker_topics_file_broken", "0 1x5"), 4,
         "An edit of the topics was refused, and the old ones are still counted"),
    Case("TopicsFileBroken", "in watch", serves("moodwire_topics_refused", "0 1x5"), 4,
         "An edit of the topics was refused, and the old ones are still counted"),
    Case("TopicsFileBroken", "for a slip", workers("moodwire_worker_topics_file_broken", "0 1 0x5"), 1),

    Case("ServeDown", "when it is gone", serves("up", "1x5 stale"), 9,
         "No serve or watch is running, so there is no page and no shift alert"),
    Case("ServeDown", "while one runs", serves("up", "1x10", "0x10"), 9),

    Case("StoreDown", "when none reads it", serves("moodwire_store_up", "1 0x5", "1 0x5"), 3,
         "The counts cannot be read from Redis"),
    Case("StoreDown", "while one reads it", serves("moodwire_store_up", "1x5", "0x5"), 3),

    Case("CountsStale", "when it lasts", serves("moodwire_stale", "0 1x10"), 7,
         "The counts are behind, so shifts are found late"),
    Case("CountsStale", "beside a file that ended",
         serves("moodwire_stale", "1x10") | state("a.csv", "ended", "1x10")
         | state("bluesky", "live", "1x10"), 7, "The counts are behind, so shifts are found late"),
    Case("CountsStale", "when all ended",
         serves("moodwire_stale", "1x10") | state("a.csv", "ended", "1x10"), 7),
    Case("CountsStale", "for a rebalance", serves("moodwire_stale", "0 1 1 0x8"), 2),

    Case("DeadLettersRefused", "for one", workers(REFUSED, "0x5 1x5"), 8,
         "Kafka refuses the dead letters, so unreadable items are not set aside"),
    Case("DeadLettersRefused", "once they are taken", workers(REFUSED, "0 1x30"), 20),

    Case("TopicsOverruled", "when it lasts", workers(OVERRULED, "1x20", "0x20"), 15,
         "Workers that count other topics than they were given: 1"),
    Case("TopicsOverruled", "during a rollout", workers(OVERRULED, "1x5 stale", "0x20"), 15),

    Case("HistoryDown", "when serve cannot read it", serves("moodwire_history_up", "1 0x10"), 8,
         "The history cannot be read or written"),
    Case("HistoryDown", "when keep cannot write it", keep("moodwire_keep_failures_total", "0+60x10"), 8,
         "The history cannot be read or written"),
    Case("HistoryDown", "for one failure", keep("moodwire_keep_failures_total", "0 1x10"), 8),

    Case("HistoryBehind", "when it lasts", serves("moodwire_history_behind", "0 1x20"), 15,
         "The history is behind the counts, so searches miss the latest posts"),
    Case("HistoryBehind", "through a restart", serves("moodwire_history_behind", "0 1 1 0x20"), 15),

    Case("DeletesNotPurged", "after half a day", keep(UNPURGED, "46800x5"), 5,
         "A deleted post has stayed in the history's files for 13h 0m 0s"),
    Case("DeletesNotPurged", "between two purges", keep(UNPURGED, "21600x5"), 5),

    Case("RecordsLost", "for a new gap", gaps("1x100 2x10", "1x100 2x10"), 105, **LOST),
    Case("RecordsLost", "for one made while all was down", gaps("0x10 stale", "_x200 1x10"), 205, **LOST),
    Case("RecordsLost", "with none", gaps("0x10"), 5),
    Case("RecordsLost", "an hour later", gaps("0x10 1x100"), 80),
    Case("RecordsLost", "for an old one after a stop", gaps("1x10 stale", "_x200 1x10"), 205),
]
# fmt: on


@pytest.mark.parametrize(
    "case", CASES, ids=lambda c: f"{c.alert} {'fires' if c.summary else 'is quiet'} {c.story}"
)
def test_alert(case, tmp_path):
    name = f"Moodwire{case.alert}"
    annotations = {"summary": case.summary, "runbook": f"docs/metrics.md#{name.lower()}"}
    firing = {
        "exp_labels": RULES[name]["labels"] | case.labels,
        "exp_annotations": annotations | ({"link": case.link} if case.link else {}),
    }
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": values} for series, values in case.series.items()],
        "alert_rule_test": [
            {"alertname": name, "eval_time": f"{case.at}m", "exp_alerts": [firing] if case.summary else []}
        ],
    }
    file = tmp_path / "test.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": [test]}))
    done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_both_cases_and_a_runbook():
    tried = {(f"Moodwire{case.alert}", bool(case.summary)) for case in CASES}
    assert tried == {(name, fires) for name in RULES for fires in (True, False)}
    runbook = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert [name for name in RULES if f"### {name}\n" not in runbook] == []
