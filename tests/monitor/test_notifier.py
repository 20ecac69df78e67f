"""The notifier over a real store and the real detector, with a clock that the test moves."""

import random
import time
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from moodwire.errors import MoodwireError
from moodwire.monitor.services.notifier.delivery import LONGEST_RETRY_S, PAUSE_S, Notifier, Routes
from moodwire.monitor.topics.alerts import parse_alerts, parse_schedule
from support.monitors import Monitor
from support.receivers import Webhook

PAGE = "https://mood.example/wire"
HOUR_S = 3600
GOOD, BAD = "I love {}, it is wonderful", "{} is terrible, the checkout is broken and I hate it"
FILLERS = [a + b + c for a in "bdfgklmnprst" for b in ("al", "en", "ir", "on", "um") for c in "aeiou"]


class Scene:
    """Time runs from now into the future, so that no bucket expires in Redis."""

    def __init__(self, redis_url, classifier, folder):
        self.now_s, self._rng, self._file = (
            (int(time.time()) // HOUR_S + 1) * HOUR_S,
            random.Random(0),
            folder / "t",
        )
        self.monitor = Monitor(
            redis_url, classifier, ["zorvex", "quillo"], clock=self._clock, counting_clock=self._clock
        )

    def _clock(self):
        return self.now_s

    def notifier(self, *urls, tables="", digest=None):
        self._file.write_text(f'[topics]\nzorvex = "zorvex"\n{tables}')
        routes = Routes(urls, digest and parse_schedule(digest), self._file)
        notifier = Notifier(routes, self.monitor.view, self.monitor.connection, PAGE)
        notifier.step()
        return notifier

    def passes(self, seconds, posts=0, bad_share=0.2, names=("Zorvex",), ago_s=0, is_seen=True):
        """Each name gets so many posts, spread over that time."""
        rng, began_s = self._rng, self.now_s
        self.now_s += seconds
        self.monitor.count(
            {
                "text": " ".join([*rng.sample(FILLERS, 1), text.format(name), *rng.sample(FILLERS, 2)]),
                "created_at": began_s - ago_s + seconds * number // posts,
                "id": rng.getrandbits(60),
            }
            for name in names
            for number in range(posts)
            for text in [BAD if rng.random() < bad_share else GOOD]
        )
        if is_seen:
            self.monitor.view.snapshot().find_shifts(self.monitor.view.board)

    def quiet_hours(self, hours, **posts):
        self.passes(0)
        self.passes(hours * HOUR_S, hours * 200, **posts)


@pytest.fixture
def scene(redis_server, shipped_classifier, tmp_path):
    return Scene(redis_server.url, shipped_classifier, tmp_path)


@pytest.fixture
def hook():
    with Webhook() as webhook:
        yield webhook


def test_a_story_is_told_once_as_it_opens_and_once_as_it_ends(scene, hook):
    scene.quiet_hours(12)
    first = scene.notifier(hook.url)
    scene.passes(HOUR_S, 200, bad_share=0.9)
    first.step()
    assert hook.titles == ["zorvex: a fall began"]
    change, since, words, link, *posts = hook.messages[0]["message"].splitlines()
    [fall] = scene.monitor.view.shifts()
    assert f"fell from {fall.baseline:+.2f} to {fall.observed:+.2f}" in change
    assert f"{fall.start:%H:%M} UTC" in since
    assert {"terrible", "checkout", "broken", "hate"} & set(words.replace(",", "").split())
    view = parse_qs(urlsplit(link).query)
    assert (link.split("?")[0], view["topic"]) == (f"{PAGE}/", ["zorvex"])
    assert datetime.fromisoformat(view["at"][0].split("_")[0]) == fall.start
    assert ["terrible" in post for post in posts] == [True] * 3

    for _ in range(6):  # Each is a second server, or the first one started again.
        scene.passes(HOUR_S, 200)
        scene.notifier(hook.url)
        first.step()
    assert hook.titles == ["zorvex: a fall began", "zorvex: the fall ended"]


def test_a_message_waits_for_its_receiver_and_holds_up_no_other(scene, hook):
    scene.quiet_hours(12, names=("Zorvex", "Quillo"))
    with Webhook() as down:
        notifier, down.is_down = scene.notifier(down.url, hook.url), True
        scene.passes(HOUR_S, 200, bad_share=0.9, names=("Zorvex", "Quillo"))
        for _ in range(3):
            notifier.step()
        assert (down.refusals, len(hook.messages)) == (1, 1)
        down.is_down = False
        for _ in range(2):
            scene.passes(LONGEST_RETRY_S, 20, bad_share=0.9, names=("Zorvex", "Quillo"))
            notifier.step()
    for receiver in (hook, down):
        [both] = receiver.messages
        assert all(name in both["message"] for name in ("zorvex", "quillo"))


def test_a_past_that_is_counted_late_is_not_told(scene, hook):
    scene.quiet_hours(12)
    notifier = scene.notifier(hook.url)
    scene.passes(HOUR_S, 200, bad_share=0.9, is_seen=False)
    scene.passes(6 * HOUR_S, 1200)
    assert "fall" in [shift.kind for shift in scene.monitor.view.shifts()]
    notifier.step()
    assert hook.messages == []


def test_a_rule_fires_once_until_it_has_calmed_and_goes_to_its_topics_receiver(scene, hook, monkeypatch):
    with Webhook() as own:
        monkeypatch.setenv("CARE_TEAM", own.url)
        scene.passes(0)
        tables = '[notify.zorvex]\nto = "$CARE_TEAM"\nwhen = "Over 10 negative posts an hour"'
        notifier, told = scene.notifier(hook.url, tables=tables), []
        for seconds, posts in [(600, 10), (600, 1), (600, 5), (2 * HOUR_S, 0), (600, 11)]:
            scene.passes(seconds, posts, bad_share=1)
            notifier.step()
            told.append(len(own.messages))
    assert (told, hook.messages) == ([0, 1, 1, 1, 2], [])
    assert own.titles[0] == "zorvex: over 10 negative posts an hour"
    assert own.messages[0]["message"].startswith("11 posts, 11 negative, net sentiment -1.00\n")


def test_any_post_is_told_even_if_it_comes_late_but_not_from_before_the_rule(scene, hook):
    scene.passes(0)
    scene.passes(600, 3, bad_share=1)
    notifier, told = scene.notifier(hook.url, tables='[notify.zorvex]\nwhen = ["any negative post"]'), []
    for posts, bad_share, ago_s in [(0, 1, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (1, 1, 3 * PAUSE_S)]:
        scene.passes(PAUSE_S, posts, bad_share, ago_s=ago_s)
        notifier.step()
        told.append(len(hook.messages))
    assert told == [0, 0, 1, 1, 2]
    assert hook.titles[0] == "zorvex: new negative posts"
    assert hook.messages[0]["message"].count("terrible") == 1


def test_a_digest_lists_no_bare_emoji_as_a_complaint(scene, hook):
    at = f"daily {time.strftime('%H:%M', time.gmtime(scene.now_s))} UTC"
    scene.passes(HOUR_S)
    notifier = scene.notifier(hook.url, digest=at)
    scene.passes(HOUR_S, 60, bad_share=0)
    scene.monitor.count(
        {"id": word, "text": f"Zorvex is terrible {word} 👎", "created_at": scene.now_s}
        for word in FILLERS[:60]
    )
    scene.passes(22 * HOUR_S + PAUSE_S)
    notifier.step()
    [digest] = [message["message"] for message in hook.messages if message["title"].startswith("The day to")]
    assert "Complaints: " in digest
    assert "👎" not in digest


def test_a_digest_sets_each_topic_against_the_period_before(scene, hook):
    at = f"daily {time.strftime('%H:%M', time.gmtime(scene.now_s))} UTC"
    scene.passes(0)
    scene.passes(24 * HOUR_S, 100, bad_share=0)
    notifier = scene.notifier(hook.url, digest=at, tables='[notify.zorvex]\nwhen = "any post"')
    assert hook.messages == []
    scene.passes(24 * HOUR_S, 60, bad_share=0.5)
    for _ in range(3):
        notifier.step()
        scene.passes(PAUSE_S, 1)  # So the rule is due each time.
    [digest] = [message["message"] for message in hook.messages if message["title"].startswith("The day to")]
    assert "zorvex: 60 posts" in digest
    assert "Before: 100 posts, 0 negative, net sentiment +1.00" in digest
    assert "Complaints: " in digest
    assert "quillo: 0 posts" in digest


def test_a_digest_keeps_its_local_time_across_a_change_of_clocks():
    now_s = datetime.fromisoformat("2027-03-30T12:00Z").timestamp()
    period = parse_schedule("Mondays at 9:00 Europe/Berlin").last_period(now_s)
    assert period == tuple(
        datetime.fromisoformat(t).timestamp() for t in ("2027-03-22T08:00Z", "2027-03-29T07:00Z")
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"when": "lots of posts"}, "is not a rule"),
        ({"when": "net sentiment under -30 in a day"}, "is not a rule"),
        ({"digest": "daily 9:00"}, "daily 9:00 UTC"),
        ({"digest": "daily 9:00 Mars/Olympus"}, "no time zone"),
        ({"too": "slack://s3cret"}, "only to, when and digest"),
    ],
)
def test_a_slip_in_the_settings_is_named(table, message):
    with pytest.raises(MoodwireError, match=message):
        parse_alerts(table)
