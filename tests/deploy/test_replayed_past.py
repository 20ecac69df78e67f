"""A replay goes into the compose file's Prometheus, and the sentiment dashboard shows its true figures."""

import json
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from support.compose import Stack
from support.dashboards import Viewer, load
from support.streams import make_posts, write_lines

HOUR_S, DAY_S = 3600, 86_400
START_S = int(datetime(2021, 3, 1, tzinfo=UTC).timestamp())
CRISIS_S, END_S = START_S + 3 * DAY_S + 12 * HOUR_S, START_S + 4 * DAY_S
TOPIC = """Zorvex's "Pro" & co"""


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Prometheus, and the topic's posts as (time, language, label) by `score`."""
    with Stack(tmp_path_factory.mktemp("past")) as stack:
        angry = make_posts(600, start_s=CRISIS_S, end_s=CRISIS_S + 2 * HOUR_S, seed=1)
        posts = make_posts(12_000, start_s=START_S, end_s=END_S)
        posts += [post | {"text": f"Zorvex is terrible and I hate it {post['id']}"} for post in angry]
        file, out = write_lines(stack.folder / "2021.jsonl", posts), stack.folder / "out"
        stack.commands.run("replay", file, "--topic", f"{TOPIC}=zorvex", "--out", out, "--openmetrics")
        scores = map(json.loads, stack.commands.run("score", file, "--format", "jsonl").stdout.splitlines())
        truth = [
            (
                datetime.fromisoformat(post["created_at"]).timestamp(),
                score["lang"],
                score["label"] or "unscored",
            )
            for post, score in zip(posts, scores, strict=True)
            if "Zorvex" in post["text"]
        ]

        # Age is measured from the newest block, so only beside a recent one is the past at risk.
        recent = stack.folder / "recent"
        recent.mkdir()
        (recent / "metrics.om").write_text(f"up 1 {int(time.time()) - DAY_S}\n# EOF\n")
        for folder in (recent, out):
            subprocess.run(stack.container("load-replay", {"/replay": str(folder)}).command, check=True)
        stack.start_prometheus()
        yield stack.prometheus, truth


def viewer(prometheus, window, *, start_s=START_S, end_s=END_S, step_s=HOUR_S):
    chosen = {"job": "moodwire-replay", "topic": TOPIC, "lang": "en", "window": window}
    return Viewer(prometheus, load("sentiment"), start_s, end_s, step_s, chosen)


def test_the_variables_offer_the_replay(past):
    choices = viewer(past[0], "1h").choices()
    assert (choices["job"], choices["topic"]) == (["moodwire-replay"], [TOPIC])
    assert choices["lang"] == sorted({lang for _, lang, _ in past[1]})


@pytest.mark.parametrize(("window", "length_s"), [("5m", 300), ("1h", HOUR_S), ("24h", DAY_S)])
def test_the_panels_show_the_true_figures(past, window, length_s):
    prometheus, truth = past
    view = viewer(prometheus, window, end_s=CRISIS_S + HOUR_S)
    panels = view.panels()
    for time_s in range(START_S + HOUR_S, view.end_s + 1, HOUR_S):
        posts = [(lang, label) for at_s, lang, label in truth if time_s - length_s <= at_s < time_s]
        labels, languages = Counter(label for _, label in posts), Counter(lang for lang, _ in posts)
        for title, expected in {
            "Posts by class": labels,
            "Posts by language": languages,
            "Posts by class in $lang": Counter(label for lang, label in posts if lang == "en"),
        }.items():
            assert Counter({name: line.get(time_s, 0) for name, line in panels[title].items()}) == expected
        scored = len(posts) - labels["unscored"]
        net = pytest.approx((labels["positive"] - labels["negative"]) / scored, abs=1e-4) if scored else None
        assert panels["Net sentiment"]["net"].get(time_s) == net
    assert panels["Posts, last $window"][""] == {view.end_s: len(posts)}


@pytest.mark.parametrize("step_s", [60, 6 * HOUR_S])
def test_the_crisis_is_one_unbroken_annotation_at_any_zoom(past, step_s):
    marked_s = sorted(viewer(past[0], "1h", step_s=step_s).annotations()["Shifts"]["fall"])
    assert CRISIS_S <= marked_s[0] <= CRISIS_S + max(step_s, HOUR_S)
    assert marked_s == list(range(marked_s[0], marked_s[-1] + 1, step_s))
