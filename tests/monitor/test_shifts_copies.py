import random
from pathlib import Path

import msgspec
import polars as pl
import pytest

from moodwire.monitor.counts import voices
from moodwire.monitor.counts.connection import PREFIX, Connection
from moodwire.monitor.pipeline import copies
from moodwire.monitor.pipeline.copies import copy_counts, distinct_texts, mark_copies, text_fingerprints
from moodwire.monitor.pipeline.schemas import CLASS

HOUR_S = 4_000_000_000 // 3600 * 3600
ADD_VOICES = Path(voices.__file__).with_suffix(".lua").read_text()
HEADLINE = "Regulator opens sweeping inquiry into Zorvex billing after customers report hidden charges"
WORDS = [
    first + second
    for first in ("bo", "ka", "mi", "ru", "ze", "fa")
    for second in ("lan", "tor", "vik", "sep")
]


def own_words(rng, count=10):
    return " ".join(rng.choices(WORDS, k=count))


def counted(texts, *, authors=None, seconds=None, labels="negative", topics="a", reposts=False):
    def column(values):
        return values if isinstance(values, list) else [values] * len(texts)

    return pl.DataFrame(
        {
            "text": texts,
            "topic": column(topics),
            "time_ms": [(HOUR_S + second) * 1000 for second in seconds or range(len(texts))],
            "label": pl.Series(column(labels), dtype=CLASS),
            "author": pl.Series(column(authors), dtype=pl.String),
            "repost": column(reposts),
        }
    ).with_columns(text_fingerprints(pl.Series(texts)))


def flags(*texts, **columns):
    return mark_copies(counted(list(texts), **columns))["copy"].to_list()


@pytest.mark.parametrize(
    "other",
    [
        HEADLINE,
        HEADLINE.upper() + "!!! 😡",
        f"{HEADLINE} https://example.org/1 via @reader7 #scandal",
        f"Wow, look: {HEADLINE}",
        f"@someone {HEADLINE} 4711 x9f2",
        HEADLINE.replace("hidden charges", "surprise fees"),
    ],
)
def test_a_near_copy_is_a_copy(other):
    assert flags(HEADLINE, other) == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        "app is down",
        "Is Zorvex down for anyone else?",
        "Зорвекс не работает",
        "服务器又崩了根本进不去",
        "😡",
        "",
    ],
)
def test_a_stock_phrase_from_different_people_is_many_voices(text):
    assert flags(*[text] * 5, authors=list("abcde")) == [False] * 5


def test_a_short_headline_with_a_link_is_a_copy():
    assert flags(*[f"Zorvex withdraws its public offering https://example.org/{n}" for n in range(2)]) == [
        False,
        True,
    ]


def test_long_posts_that_share_only_a_footer_are_voices():
    rng = random.Random(0)
    footer = "This review was collected as part of a promotion"
    assert not any(flags(*[f"{own_words(rng, 20)} {footer}" for _ in range(50)]))


def test_an_author_has_two_voices_an_hour_and_a_placeholder_is_no_author():
    rng = random.Random(0)
    texts = [own_words(rng) for _ in range(6)]
    assert flags(*texts, authors="spammer", seconds=[5, 4, 3, 2, 1, 3600]) == [True] * 3 + [False] * 3
    assert not any(flags(*texts, authors="[deleted]"))


def test_topics_hours_labels_and_reposts_are_kept_apart():
    assert flags(HEADLINE, HEADLINE, topics=["a", "b"]) == [False, False]
    assert flags(HEADLINE, HEADLINE, seconds=[3599, 3600]) == [False, False]
    assert flags(HEADLINE, HEADLINE, labels=["negative", "positive"]) == [False, False]
    assert flags(*[HEADLINE] * 3, reposts=[True, False, True]) == [False] * 3


def test_a_fingerprint_never_changes_since_it_is_stored():
    assert text_fingerprints(pl.Series([HEADLINE, "short"])).to_list() == [1984037848099180251, 0]


def test_distinct_texts_are_counted_with_their_near_copies():
    texts = ["app is down", HEADLINE, "app is down", f"Wow: {HEADLINE}", f"{HEADLINE} today"]
    assert distinct_texts(pl.DataFrame({"text": texts})).rows() == [
        (HEADLINE, 3),
        ("app is down", 1),
        ("app is down", 1),
    ]


def messy(count=3000):
    rng = random.Random(1)
    pasted = [own_words(rng) for _ in range(40)]
    return counted(
        [
            rng.choice(
                [own_words(rng), rng.choice(pasted), f"{own_words(rng, 1)} {rng.choice(pasted)}", "down"]
            )
            for _ in range(count)
        ],
        authors=[rng.choice([None, "loud", str(rng.randrange(300))]) for _ in range(count)],
        seconds=[rng.randrange(3000, 4000) for _ in range(count)],
        labels=rng.choices(CLASS.categories.to_list(), k=count),
        topics=rng.choices("ab", k=count),
        reposts=[rng.random() < 0.1 for _ in range(count)],
    )


def rows(frame):
    return sorted(frame.rows())


class Logs:
    """The voices' part of a write, on its own."""

    def __init__(self, url):
        self.connection = Connection(url)
        self.cache = voices.CopyCache(self.connection, ["a", "b"])

    def add(self, posts, **recount):
        plan, packed = voices.appends(posts, HOUR_S, **recount)
        with self.connection.client() as client:
            client.eval(
                ADD_VOICES + "add_voices(ARGV[1], cmsgpack.unpack(ARGV[2]), ARGV[3])",
                0,
                PREFIX,
                msgspec.msgpack.encode(plan),
                packed,
            )

    def copies(self, width_s):
        return rows(
            self.cache.copies([(width_s, start_s) for start_s in range(HOUR_S, HOUR_S + 7200, width_s)])
        )


@pytest.mark.parametrize("seed", range(3))
def test_the_store_gives_a_replays_copies_in_any_order_of_arrival(redis_server, seed):
    posts, logs = messy(), Logs(redis_server.url)
    for batch in posts.sample(fraction=1, shuffle=True, seed=seed).iter_slices(700):
        logs.add(batch)
        logs.copies(60)
    for width_s in (5, 60, 3600):
        assert logs.copies(width_s) == rows(copy_counts(mark_copies(posts), width_s)) != []


def test_settling_keeps_the_hours_counts_and_frees_the_logs(redis_server):
    logs = Logs(redis_server.url)
    logs.add(messy())
    before, minutes = logs.copies(3600), logs.copies(60)
    voices.settle(logs.connection, HOUR_S + 25 * 3600)
    assert logs.copies(60) == minutes
    for _ in range(2):
        voices.settle(logs.connection, HOUR_S + 28 * 3600)
        assert logs.copies(3600) == before
    with logs.connection.client() as client:
        assert client.keys(PREFIX + "voices:*") == [PREFIX + "voices:versions"]


def test_a_recount_replaces_what_it_saw_and_keeps_what_came_since(redis_server):
    logs = Logs(redis_server.url)
    logs.add(counted([HEADLINE] * 9))
    with logs.connection.client() as client:
        commands = client.pipeline()
        voices.log_sizes(commands, [(HOUR_S, "a")])
        (size,) = commands.execute()
    logs.add(counted([HEADLINE] * 2, labels="neutral"))
    logs.add(counted([HEADLINE] * 9, labels="neutral"), replacing={(HOUR_S, "a"): size})
    assert logs.copies(3600) == [("a", HOUR_S, "neutral", 10)]


def test_an_hour_too_large_to_search_has_no_copies_and_takes_no_room(redis_server, monkeypatch):
    monkeypatch.setattr(copies, "MOST_POSTS_AN_HOUR", 10)
    logs, posts = Logs(redis_server.url), counted([HEADLINE] * 20)
    for batch in posts.iter_slices(4):
        logs.add(batch)
    assert logs.copies(3600) == rows(copy_counts(mark_copies(posts), 3600)) == []
    with logs.connection.client() as client:
        assert client.strlen(f"{PREFIX}voices:{HOUR_S}:a") == 1
